"""The signals' fading peaks, high and low apart, at three memories. The latest points are not among them yet."""

from enum import IntEnum

import numpy as np

from detectors.core.records import Record, record
from detectors.jit import inline

PEAK_BLOCK = 8  # points. A block joins the peaks when the one after it ends, so an onset is not held against itself
SPANS = (100.0, 1000.0, 20_000.0)  # points
MEMORIES = len(SPANS)
MOST_RISE = 10.0  # times the longest memory's peak: one wild value raises a peak no further
_FADES = np.exp(-PEAK_BLOCK / np.array(SPANS))


class Signal(IntEnum):
    RESIDUAL = 0
    MEAN = 1
    DRIFT = 2
    SURPRISE = 3
    JUMP = 4  # from the residual's local mean
    DEPARTURE = 5  # from the reference
    DEVIATION = 6  # from the expected value, as a chart shows it, with no allowance for the hour or the level
    VALUE = 7
    VALUE_MEAN = 8
    SCORE = 9  # of the weighted vote


SIGNALS = len(Signal)
SIDES = 2 * SIGNALS
"""Each signal's high side, and then its low side."""
PEAKS = record(block=("f8", SIDES), peaks=("f8", (SIDES, MEMORIES)), last_block=("f8", SIDES), held=("f8", SIDES))


@inline
def close_block(peaks: Record, hold: bool) -> None:
    """With `hold`, the longer memories wait, as the series is in an excursion."""
    for side in range(SIDES):
        size, peaks.last_block[side], peaks.block[side] = peaks.last_block[side], peaks.block[side], 0.0
        most, held = MOST_RISE * peaks.peaks[side, MEMORIES - 1] or np.inf, max(peaks.held[side], size)
        peaks.peaks[side, 0] = max(peaks.peaks[side, 0] * _FADES[0], min(size, most))
        peaks.held[side] = held if hold else 0.0
        for memory in range(1, 1 if hold else MEMORIES):
            peaks.peaks[side, memory] = max(peaks.peaks[side, memory] * _FADES[memory], min(held, most))
