"""Hints that ask the processor to fetch a series' data before its turn.

Each point belongs to another series, so without them the stages spend most of their time waiting for memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from detectors.core.points import Rows
from detectors.core.records import CACHE_LINE
from detectors.jit import inline

AHEAD = 6  # points: about as long as memory takes to answer


@inline
def ahead(rows: Rows, position: int, turns: int = 1) -> int:
    """The position of a point that is soon to come."""
    return min(position + turns * AHEAD, len(rows) - 1)


@inline
def prefetch(array: NDArray[Any], index: int) -> None:
    """Fetch `array[index]`, be it a record or a row of records."""
    line = array.ctypes.data + index * array.strides[0]
    last = line + array.strides[0] - 1
    while line < last:  # LLVM unrolls a counted loop into far more code than these few turns need
        _fetch_line(line)  # type: ignore[call-arg]
        line += CACHE_LINE
    _fetch_line(last)  # type: ignore[call-arg]


@inline
def prefetch_one(array: NDArray[Any], index: int) -> None:
    """Fetch the line in which `array[index]` starts."""
    _fetch_line(array.ctypes.data + index * array.strides[0])  # type: ignore[call-arg]


@intrinsic
def _fetch_line(_: Any, address: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        for_reading, into_every_cache, data = number(0), number(3), number(1)
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), for_reading, into_every_cache, data])

    return types.void(types.int64), generate
