"""POST /api/v1/write: who may write, how much may wait, and the answer."""

import asyncio
import hmac
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from email.message import Message
from functools import lru_cache
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from stream_app.monitoring.faults import QUIET_SECONDS
from stream_app.receive import metrics
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.errors import Malformed, Refusal, TooLarge, TryAgain, Unauthorized, Unsupported
from stream_app.receive.protocol import READERS, V1, read_request
from stream_app.receive.translator import Translation, Translator
from stream_app.receive.writer import Writer

BODY_SECONDS = 30  # for a body to arrive; by then its sender has given up
WAITING_BYTES = 128 << 20  # of bodies that are arriving, and of points that wait for Kafka
POINT_BYTES = 64

log = logging.getLogger(__name__)


class Endpoint:
    def __init__(self, config: ReceiverConfig, writer: Writer) -> None:
        self._config, self._translator, self._writer = config, Translator(config), writer
        self._room, self._quiet_until = WAITING_BYTES + config.receive_max_bytes, dict[int, float]()

    async def write(self, request: web.Request) -> web.Response:
        status, text, floats, histograms = HTTPStatus.NO_CONTENT, None, 0, 0
        with metrics.DURATION.time():
            try:
                written = await self._take(request)
                floats, histograms = written.floats, written.histograms
                if written.fault:
                    invalid = written.outcomes["invalid"]
                    raise Malformed(f"{invalid:,} invalid sample(s) were left out. The first: {written.fault}")
            except Refusal as refusal:
                status, text = refusal.status, f"{refusal}\n"
                self._log(request, refusal)
        metrics.REQUESTS.labels(status.value).inc()
        counts = {"Samples": floats, "Histograms": histograms, "Exemplars": 0}
        headers = {f"X-Prometheus-Remote-Write-{kind}-Written": str(count) for kind, count in counts.items()}
        challenge = {"WWW-Authenticate": "Bearer"} if status == Unauthorized.status else {}
        return web.Response(status=status, text=text, headers=headers | challenge)

    async def _take(self, request: web.Request) -> Translation:
        self._check_sender(request)
        message = _message_of(request.headers.get("Content-Type"), request.headers.get("Content-Encoding"))
        written, exemplars = self._translate(await self._body(request), message)
        with self._holding(POINT_BYTES * len(written.batch.names)):
            await self._writer.write(written.batch)
        written.on_delivery()
        metrics.EXEMPLARS.inc(exemplars)
        for outcome, count in written.outcomes.items():
            metrics.SAMPLES.labels(outcome).inc(count)
        return written

    def _translate(self, body: bytes, message: str) -> tuple[Translation, int]:
        """Nothing of the body outlives this, so a request that waits holds only its points."""
        content = read_request(body, message, self._config.receive_max_bytes)
        return self._translator.translate(content), content.exemplars

    def _check_sender(self, request: web.Request) -> None:
        if token := self._config.receive_token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            expected = token.get_secret_value().strip().encode()
            matches = hmac.compare_digest(given.strip().encode(errors="replace"), expected)
            if not (matches and expected and scheme.lower() == "bearer"):
                raise Unauthorized("give receive_token as a bearer token")
        elif "Origin" in request.headers:
            # Any page in a browser can reach a loopback address.
            raise Unauthorized("a web page may not write without receive_token")

    async def _body(self, request: web.Request) -> bytes:
        limit, body = self._config.receive_max_bytes, bytearray()
        too_large = TooLarge(f"the body is larger than receive_max_bytes, {limit:,}")
        if (request.content_length or 0) > limit:
            raise too_large
        try:
            async with asyncio.timeout(BODY_SECONDS):
                with ExitStack() as held:
                    async for chunk in request.content.iter_any():
                        held.enter_context(self._holding(len(chunk)))
                        body += chunk
                        if len(body) > limit:
                            raise too_large
        except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise TryAgain("the body did not arrive whole") from None
        return bytes(body)

    @contextmanager
    def _holding(self, size: int) -> Iterator[None]:
        if size > self._room:
            raise TryAgain("too much is waiting to be written")
        self._room -= size
        try:
            yield
        finally:
            self._room += size

    def _log(self, request: web.Request, refusal: Refusal) -> None:
        if time.monotonic() >= self._quiet_until.get(refusal.status, 0):
            self._quiet_until[refusal.status] = time.monotonic() + QUIET_SECONDS
            log.warning("Answering %d to %s: %s", refusal.status, request.remote, refusal)


@lru_cache(maxsize=16)
def _message_of(content_type: str | None, encoding: str | None) -> str:
    """As in Prometheus, absent headers mean 1.0. A 415 makes vmagent fall back from its own protocol to this one."""
    header = Message()
    header["Content-Type"] = content_type or "application/x-protobuf"
    message = header.get_param("proto", V1)
    if header.get_content_type() != "application/x-protobuf" or message not in READERS:
        raise Unsupported(f"the Content-Type must be application/x-protobuf, with proto={' or '.join(READERS)}")
    if (encoding or "snappy").lower() != "snappy":
        raise Unsupported("the Content-Encoding must be snappy")
    return str(message)
