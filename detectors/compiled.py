"""How the per-point code is compiled, and how its records are declared."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Records = NDArray[np.void]
Record = Any
"""One element of `Records`. Compiled code reads and writes its fields as attributes."""


def kernel(function: Function) -> Function:
    """A loop that Python calls. It is compiled once per installation, and releases the GIL while it runs.

    Numba notices a change only in the kernel's own file, so a kernel and its steps share a file.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def step(function: Function) -> Function:
    """A part of a kernel."""
    compile_ = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compile_(function))


@step
def wipe(records: Records, row: int) -> None:
    records[row : row + 1].reshape(-1).view(np.uint8)[:] = 0


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)
