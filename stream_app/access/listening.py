"""Serving HTTP, for a worker and for the receiver."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from detectors.core.errors import OutvoteError


@asynccontextmanager
async def listening(site: web.Application, host: str, port: int, shutdown_seconds: float) -> AsyncIterator[int]:
    """Gives the port. At the end, requests that are under way get `shutdown_seconds` to finish."""
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=shutdown_seconds)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise OutvoteError(f"cannot listen on {host}:{port}: {cause}. Set --host or --port") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def metrics_page(registry: CollectorRegistry) -> web.Response:
    return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
