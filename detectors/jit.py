"""How the per-point code is compiled, and how its records are declared."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Records = NDArray[np.void]
Record = Any
"""One element of `Records`. Compiled code reads and writes its fields as attributes."""
Numbers = NDArray[np.float32]
"""The pool that holds every model's stored numbers."""

_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def kernel(function: Function) -> Function:
    """A loop that Python calls. It is compiled once per installation, and releases the GIL while it runs."""
    # Numba's cache notices a change only in the kernel's own file, and a kernel's steps may be in any.
    function.__qualname__ += f"_{_REVISION:08x}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A part of a kernel."""
    without_entry_points: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **without_entry_points)(function))


def inline_and_callable(function: Function) -> Function:
    """A step that fitting needs too. Python calls it as it is written."""
    return cast(Function, register_jitable(forceinline=True)(function))


@inline
def wipe(records: Records, row: int) -> None:
    records[row : row + 1].reshape(-1).view(np.uint8)[:] = 0


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)
