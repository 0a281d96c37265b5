"""Running `outvote` as a user does, and finding the system's programs."""

import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

OUTVOTE = [sys.executable, "-m", "outvote"]
TIMEOUT = 600


def environment(**settings):
    return os.environ | {f"OUTVOTE_{name.upper()}": str(value) for name, value in settings.items()}


def run_outvote(*arguments, cwd, **settings):
    """Run a command in `cwd`, away from any outvote.toml, with `settings` as OUTVOTE_* variables."""
    command = [*OUTVOTE, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**settings), capture_output=True, text=True, timeout=TIMEOUT
    )


def only_error(result):
    """The one line that a failed command wrote."""
    assert result.returncode == 1, result.stderr
    [line] = result.stderr.splitlines()
    return line


def system_program(*names):
    """The path of the first of `names` on PATH. With none, the test is skipped, except in CI, where it fails."""
    for path in filter(None, map(shutil.which, names)):
        return path
    missing = f"needs {' or '.join(names)} on PATH"
    return pytest.fail(missing) if os.environ.get("CI") == "true" else pytest.skip(missing)


def survivors(processes):
    """Orphans that have ended stay as zombies where nothing reaps them."""

    def lives(candidate):
        try:
            return candidate.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while (living := list(filter(lives, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return living
