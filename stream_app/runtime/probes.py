"""The three endpoints that a worker serves."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from detectors.core.errors import OutvoteError
from stream_app.monitoring import metrics
from stream_app.runtime.worker import Worker

SHUTDOWN_SECONDS = 2  # for a scrape that is under way


@asynccontextmanager
async def serving(worker: Worker) -> AsyncIterator[int]:
    """Gives the port."""
    config = worker.config

    async def scrape(_: web.Request) -> web.Response:
        for stage in worker.stages:
            await stage.update_metrics()
        metrics.READY.set(worker.ready)
        metrics.HEALTHY.set(not worker.stalled)
        return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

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
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, config.host, config.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise OutvoteError(f"cannot listen on {config.host}:{config.port}: {cause}. Set --host or --port") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
