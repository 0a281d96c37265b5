"""Downloads that are kept in the user's cache directory."""

import fcntl
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    return user_cache_path("outvote", ensure_exists=True)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's directory `name`, which `fill` fills on first use.

    A lock makes concurrent first uses wait for one another, and a marker file written last shows that the download is
    complete. Filling elsewhere and renaming would not work: conda packages record where they were installed.
    """
    directory = cache_root() / name
    complete = directory / ".complete"
    with directory.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Fetching {name} into {directory} (first use only)", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            complete.touch()
    return directory
