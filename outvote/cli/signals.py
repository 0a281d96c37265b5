"""Signal handling for commands that run until they are stopped."""

import signal


def stop_on_signals() -> None:
    """Raise KeyboardInterrupt for `kill` as for Ctrl-C, so that `with` blocks clean up after either."""
    # A shell starts background jobs with SIGINT ignored, so it has to be asked for too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
