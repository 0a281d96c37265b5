"""Posting JSON to a URL that must appear in no error."""

import os
import ssl

import aiohttp

from detectors.core.errors import OutvoteError
from stream_app.notify.channels.base import Undelivered
from stream_app.receivers import Receiver

TIMEOUT_SECONDS = 10
LONGEST_RETRY_AFTER = 300  # seconds


class Endpoint:
    def __init__(self, url: str, receiver: Receiver) -> None:
        self._url, self._tls = url, _tls_context(receiver)
        self._headers = {"Content-Type": "application/json", "User-Agent": "Outvote"}
        if receiver.token:
            self._headers["Authorization"] = f"Bearer {receiver.token.get_secret_value()}"

    async def post(self, body: bytes, headers: dict[str, str] | None = None) -> None:
        """Raises `Undelivered`, also for a redirect, which would take the page and its token elsewhere."""
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS), trust_env=True) as session,
                session.post(
                    self._url, data=body, headers=self._headers | (headers or {}), ssl=self._tls, allow_redirects=False
                ) as response,
            ):
                status, wait = response.status, response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Undelivered(_cause(error)) from None
        if not 200 <= status < 300:
            seconds = min(float(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
            raise Undelivered(f"it answered with status {status}", seconds)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer in {TIMEOUT_SECONDS} s"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted, or is for another name: set ca_file"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name cannot be resolved"
    if isinstance(error, aiohttp.ClientConnectorError) and error.errno:
        return f"cannot connect: {os.strerror(error.errno)}"
    return f"the request failed: {type(error).__name__}"


def _tls_context(receiver: Receiver) -> ssl.SSLContext:
    setting = "ca_file"
    try:
        context = ssl.create_default_context(cafile=receiver.ca_file)
        if receiver.cert_file:
            setting = "cert_file and its key"
            context.load_cert_chain(receiver.cert_file, receiver.key_file, password="")
    except OSError as error:
        raise OutvoteError(f"cannot read {setting}: {error.strerror}") from None
    return context
