"""Ports on the loopback address."""

import random
import socket

from detectors.core.errors import OutvoteError

LOOPBACK = "127.0.0.1"
# Below the ephemeral range, where an outgoing connection could take a restarting server's port.
CANDIDATE_PORTS = range(15_000, 32_000)

# Seeded by the system, so that processes that seed `random` alike still try different ports.
_chooser = random.SystemRandom()
_handed_out: set[int] = set()


def require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise OutvoteError(f"{LOOPBACK}:{port} is in use or not allowed: choose another port") from error


def free_port() -> int:
    """A port that nothing listens on and that this process has not been given before."""
    for port in _chooser.sample(CANDIDATE_PORTS, 200):
        if port in _handed_out:
            continue
        try:
            require_free(port)
        except OutvoteError:
            continue
        _handed_out.add(port)
        return port
    raise OutvoteError(f"found no free port on {LOOPBACK}")
