"""Signal handling for the commands."""

import os
import signal
import sys
from contextlib import suppress


def stop_on_signals() -> None:
    """Raise KeyboardInterrupt for `kill` as for Ctrl-C, so that `with` blocks clean up after either."""
    # A shell starts background jobs with SIGINT ignored, so it has to be asked for too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def stop_on_hangup() -> None:
    """Say so and raise KeyboardInterrupt on SIGHUP, unless `nohup` has asked to ignore it."""

    def stop(*_: object) -> None:
        # A terminal that closes may send two, and the second must not cut the clean-up short.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with suppress(OSError):
            os.write(sys.stderr.fileno(), b"Stopping on SIGHUP.\n")
        raise KeyboardInterrupt

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, stop)
