"""How the per-point code is compiled. This file hashes its own folder for Numba's cache, so it must stay here."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from detectors.core.calendars import weekday_of
from detectors.core.records import Records

Function = TypeVar("Function", bound=Callable[..., Any])
Numbers = NDArray[np.float32]
"""The pool that holds every model's stored numbers."""

_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def kernel(function: Function) -> Function:
    """A loop that Python calls. It is compiled once per installation, and releases the GIL while it runs."""
    # Numba's cache notices a change only in the kernel's own file, and its parts may be in any.
    function.__qualname__ += f"_{_REVISION:08x}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A part of a kernel."""
    without_entry_points: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **without_entry_points)(function))


def inline_and_callable(function: Function) -> Function:
    """A part of a kernel that Python calls too, as it is written."""
    return cast(Function, register_jitable(forceinline=True)(function))


inline_and_callable(weekday_of)  # `core` does not import Numba


@inline
def reset(records: Records, row: int, initial: Records) -> None:
    """Put a row, be it one record or one per slot, back to `initial[0]`."""
    own = records[row : row + 1].reshape(-1)
    for number in range(len(own)):
        own[number] = initial[0]
