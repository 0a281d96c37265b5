"""A child process that cannot outlive this one."""

import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

# Seconds that a process gets to obey a signal before it is killed.
STOP_TIMEOUT = 30
# Bytes at the end of a log in which to look for the cause of a failure.
LOG_TAIL = 20_000

# Java and Maven name the cause first and add traces and advice. Other programs end with it.
_ERROR_LINE = re.compile(r"] ERROR |^\[ERROR]|Exception:")
# The guard leads the child's process group and blocks on a pipe from us. However we end, even by SIGKILL,
# the pipe closes and the guard kills the group: itself, the child and the child's own children.
_GUARD = ("/bin/sh", "-c", "trap '' HUP; read _; kill -KILL 0")


class Process:
    """Runs `command` at once, appending its output to `log`. Ctrl-C does not reach it: its owner stops it."""

    def __init__(self, command: Sequence[str | Path], log: Path, environment: Mapping[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
            try:
                self.child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=log.parent,
                    env=environment,
                    process_group=self._guard.pid,
                )
            except OSError:
                self._guard.communicate()
                raise

    @property
    def running(self) -> bool:
        return self.child.poll() is None

    def output(self) -> str:
        """What this run has written so far."""
        with self.log.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def failure_line(self) -> str:
        """The line of output that most likely says why the process failed."""
        lines = [line.strip() for line in self.output()[-LOG_TAIL:].splitlines() if line.strip()]
        errors = [line for line in lines if _ERROR_LINE.search(line)]
        return errors[0] if errors else lines[-1] if lines else "it wrote nothing"

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """End the process and all that it started, and return its exit status. Safe to repeat."""
        try:
            self.child.send_signal(how)
            self.child.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            pass
        finally:
            if self._guard.returncode is None:
                self._guard.communicate()
        return self.child.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
