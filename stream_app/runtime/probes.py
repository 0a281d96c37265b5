"""The three endpoints that a worker serves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from stream_app.access.listening import listening, metrics_page
from stream_app.monitoring import metrics
from stream_app.runtime.worker import Worker

SHUTDOWN_SECONDS = 2  # for a scrape that is under way


@asynccontextmanager
async def serving(worker: Worker) -> AsyncIterator[int]:
    """Gives the port."""
    config = worker.config

    async def scrape(_: web.Request) -> web.Response:
        await worker.update_metrics()
        return metrics_page(metrics.REGISTRY)

    async def health(_: web.Request) -> web.Response:
        if stalled := worker.stalled:
            return web.Response(status=503, text=f"no progress for {config.stall_timeout}: {', '.join(stalled)}\n")
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        if not worker.ready:
            return web.Response(status=503, text="waiting for an assignment, or restoring shards\n")
        return web.Response(text="ready\n")

    site = web.Application()
    site.add_routes([web.get("/metrics", scrape), web.get("/healthz", health), web.get("/readyz", readiness)])
    async with listening(site, config.host, config.port, SHUTDOWN_SECONDS) as port:
        yield port
