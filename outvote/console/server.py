"""The console as a process."""

import ctypes
import gc
import logging
import os
import socket
import sys
from ipaddress import ip_address

import uvicorn

from detectors.core.errors import OutvoteError
from outvote.console.app import create_app
from outvote.console.state.deployment import Deployment
from outvote.settings import Settings

SHUTDOWN_SECONDS = 2  # for requests that are under way
SWITCH_SECONDS = 0.0005  # NumPy gives up the GIL at most calls, and a request waits this long for it each time
MOST_HEAD_BYTES = 1 << 20  # of a request: the longest name of a series, percent-encoded
# Left to itself, glibc keeps 64 MB of freed chunks for each thread, which triples the console's memory.
M_MMAP_THRESHOLD, MAPPED_BYTES = -3, 1 << 20

log = logging.getLogger(__name__)


def run_console(settings: Settings, host: str, port: int) -> None:
    """Until SIGTERM or SIGINT."""
    with _listen(settings, host, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
        deployment = Deployment(settings)
        config = uvicorn.Config(
            create_app(deployment),
            lifespan="off",
            ws="none",
            proxy_headers=False,  # the guard must see who is really connected
            h11_max_incomplete_event_size=MOST_HEAD_BYTES,
            server_header=False,
            access_log=False,
            log_level="warning",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        gc.freeze()
        if sys.platform == "linux":
            ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES)
        sys.setswitchinterval(SWITCH_SECONDS)
        address, port = listener.getsockname()[:2]
        log.info("The console is at http://%s:%d", f"[{address}]" if ":" in address else address, port)
        with deployment.followed():
            uvicorn.Server(config).run([listener])


def _listen(settings: Settings, host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[
            0
        ]
        if not (ip_address(address[0]).is_loopback or settings.console_token or settings.console_user_header):
            raise OutvoteError(
                f"anyone who reaches {address[0]} could read your metrics and mute every page. Set console_token, or "
                "console_user_header and console_proxies for a login proxy, or leave --host at 127.0.0.1"
            )
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise OutvoteError(f"cannot listen on {host}:{port}: {cause}. Set --host or --port") from None
