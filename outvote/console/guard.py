"""What a request must pass, and the headers that keep other sites away from the answer."""

import hmac
import logging
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from outvote.console.api.routing import Refusal, json_response
from outvote.settings import Settings

MOST_BODY_BYTES = 256 << 10
PROBE = "/healthz"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


class _Refused(Exception):
    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._token = settings.console_token and settings.console_token.get_secret_value().encode()
        public = urlsplit(settings.console_url or "").hostname or "localhost"
        self._hosts = {"localhost", public, *(host.lower() for host in settings.console_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, user = Request(scope), "refused"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
                if scope["method"] not in ("GET", "HEAD") and message["status"] < 300:
                    log.info("%s %r by %s", scope["method"], scope["path"], user)
            await send(message)

        try:
            if scope["path"] != PROBE:
                self._check_host(request)
                _check_site(request)
                user = self._user(request)
                _check_body(request)
        except _Refused as refusal:
            response = json_response(Refusal(refusal.cause), refusal.status)
            if refusal.status == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
            await response(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send_guarded)

    def _check_host(self, request: Request) -> None:
        """Another site can point its own name at our address. It gains nothing by that where only a token lets in."""
        if self._token and not self._settings.console_user_header:
            return
        try:
            host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
        except ValueError:
            host = ""
        if host not in self._hosts and not _address(host):
            raise _Refused(403, f"the console is not known as {host[:100]!r}: name it in console_url or console_hosts")

    def _user(self, request: Request) -> str:
        header, peer = self._settings.console_user_header, request.client.host if request.client else ""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token):
            return f"the token's holder at {peer}"
        if header and (user := request.headers.get(header)) and self._is_proxy(peer):
            return repr(user[:100])
        # The page itself holds no data, and is where a person enters the token.
        if not (header or self._token) or (self._token and not _is_data(request)):
            return f"someone at {peer}"
        if self._token:
            raise _Refused(401, "send the console's token, as in `Authorization: Bearer TOKEN`")
        raise _Refused(403, f"come through the login proxy: it must set {header}, from an address in console_proxies")

    def _is_proxy(self, peer: str) -> bool:
        address = _address(peer)
        address = (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
        return address is not None and any(address in network for network in self._settings.console_proxies)


def _check_site(request: Request) -> None:
    """Browsers send Sec-Fetch-Site to loopback and over TLS, and Origin with all that can change or read anything."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        is_own = site in ("same-origin", "none") or (is_link and not _is_data(request))
    else:
        is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_own:
        raise _Refused(403, "the console takes no request from another site")


def _check_body(request: Request) -> None:
    if "transfer-encoding" in request.headers:
        raise _Refused(411, "send a Content-Length")
    if (length := int(request.headers.get("content-length", 0))) > MOST_BODY_BYTES:
        raise _Refused(413, f"a request's body may have {MOST_BODY_BYTES:,} bytes at most")
    if length and request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise _Refused(415, "send the body as application/json")


def _is_data(request: Request) -> bool:
    return request.scope["path"].startswith(("/api/", "/openapi.json"))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
