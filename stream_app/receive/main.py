"""The receiver as a process: what it checks before it starts, what it serves, and how it ends."""

import asyncio
import gc
import ipaddress
import logging
import signal

from aiohttp import web

from detectors.core.errors import OutvoteError
from stream_app.access.listening import listening, metrics_page
from stream_app.receive import metrics
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.endpoint import Endpoint
from stream_app.receive.protocol import READERS, read_request
from stream_app.receive.translator import Translator
from stream_app.receive.writer import ACK_SECONDS, Writer

KEPT_BYTES = 24 << 20

log = logging.getLogger(__name__)


def run_receiver(config: ReceiverConfig, topic: str) -> None:
    """Run until SIGTERM or SIGINT, and then answer the requests that are under way."""
    signal.signal(signal.SIGHUP, lambda *_: log.warning("Going on after SIGHUP. Settings are read only at the start"))
    if not (config.receive_token or config.receive_without_token or _is_loopback(config.receive_host)):
        raise OutvoteError(
            f"anyone who can reach {config.receive_host or 'this machine'} could write: "
            "set OUTVOTE_RECEIVE_TOKEN, or give --without-token"
        )
    config.check()
    config.ensure_topic(topic, config.shards)
    _compile(config)
    gc.freeze()
    # Once glibc has freed a block this large, it keeps smaller ones. Else each request faults its arrays in anew.
    bytes(KEPT_BYTES)
    asyncio.run(_serve(config, topic))


def application(config: ReceiverConfig, writer: Writer) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        return metrics_page(metrics.REGISTRY)

    async def health(_: web.Request) -> web.Response:
        """Also while Kafka is down: senders then retry, and a restart would not help."""
        return web.Response(text="ok\n")

    # aiohttp would otherwise inflate a body in an encoding that is about to be refused.
    site = web.Application(handler_args={"auto_decompress": False})
    site.router.add_post("/api/v1/write", Endpoint(config, writer).write)
    site.add_routes([web.get("/metrics", scrape), web.get("/healthz", health), web.get("/readyz", health)])
    return site


async def _serve(config: ReceiverConfig, topic: str) -> None:
    asked_to_stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, asked_to_stop.set)
    site = application(config, Writer(config, topic))
    async with listening(site, config.receive_host, config.receive_port, 2 * ACK_SECONDS) as port:
        log.info("Receiving at http://%s:%d/api/v1/write for the topic %s", config.receive_host, port, topic)
        await asked_to_stop.wait()
    log.info("Stopped")


def _compile(config: ReceiverConfig) -> None:
    """Have Numba load or compile the loops, by way of empty requests, so that no sender waits for it."""
    for message in READERS:
        Translator(config).translate(read_request(b"\0", message, 0)).on_delivery()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
