"""The tail of a member's distances in one direction, and the threshold that follows from it. Sizes here are logs.

The largest peaks are kept, and the threshold is one of the lesser of them, so that a few incidents cannot raise it.
Peaks decay at a rate set by the tail weight. In heavy-tailed noise a large peak is ordinary, and decays slowly. In
light-tailed noise it was an incident, and is soon forgotten.
"""

import numpy as np

from detectors.core.records import Record, record
from detectors.jit import inline
from detectors.stages.interpolation import blend

WARM_UP = 32  # points before a series with no model is judged
BLOCK = 8  # points: a tail learns from the largest distance in each block
NOTHING = -300.0  # a threshold that anything clears

# The everyday noise is two running quantiles of the blocks. The distance between them is its tail weight.
USUAL_SHARE = 0.54  # of blocks pass the usual size
HIGH_SHARE = 0.1  # of blocks pass the high size
USUAL_RATE = 0.03  # how far one block can move the usual size
HIGH_RATE = 0.035  # and the high size
FIRST_TAIL_WEIGHT = 0.55  # assumed at the start
LEAST_TAIL_WEIGHT = 0.2  # Gaussian noise has about 0.5
MOST_TAIL_WEIGHT = 2.5  # and Cauchy noise about 2
TAIL_WEIGHT_POWER = 3  # the peaks' span grows as this power of the tail weight

PEAKS = 10  # a few more than the rank needs
EXCURSION_FALL = 0.2  # an excursion ends at a block this far below its peak
EXCURSION_BLOCKS = 8.0  # or after this many blocks
EXCURSION_GROWTH = 1.4  # each further part of it may last this much longer, so that one incident makes few peaks
LONGEST_EXCURSION = 1000  # blocks
RANK = 6.2  # of the peak that sets the threshold, counted from 0
RANK_POINTS = 240.0  # at this age a series uses half that rank, as it has few peaks yet
LEAST_MOVES = 3  # on a series that hardly ever moves, the blocks with a move, up or down, that make it usual
OTHER_SIDE = 0.5  # a threshold is no further than this below the opposite side's high size
OTHER_PEAKS = 1.8  # nor than this below its peaks, for a series that only ever moves one way

TAIL = record(
    usual="f4",
    high="f4",
    excursion="f4",  # the peak so far of the one that is under way
    blocks="u2",  # since it began
    due="u2",  # blocks after which it is counted as a peak
    moves="u1",
    peaks=("f4", PEAKS),  # largest first
)


@inline
def learn_block(tail: Record, largest: float, age: int, span: float, sparsity: float) -> None:
    """`age` is the series' number of points, and `span` that of the peaks at a tail weight of 1."""
    size = np.log(largest) if largest else -np.inf
    if largest and not tail.moves:
        tail.high, tail.usual = size, size - FIRST_TAIL_WEIGHT
        tail.peaks[:] = size - MOST_TAIL_WEIGHT
    tail.moves = min(tail.moves + (largest > 0), LEAST_MOVES)
    if tail.moves:
        _learn_noise(tail, size, age)
        # A series that mostly repeats itself seems to have the lightest noise, but all its moves are tail.
        tail_weight = max(tail_weight_of(tail), MOST_TAIL_WEIGHT * sparsity**4)
        _learn_peaks(tail, size, age, span * tail_weight**TAIL_WEIGHT_POWER)


@inline
def is_known(tail: Record, opposite: Record) -> bool:
    """Moves in both directions count, or a young series with a few in each would have no threshold."""
    return tail.moves + opposite.moves >= LEAST_MOVES and tail.moves >= opposite.moves


@inline
def tail_weight_of(tail: Record) -> float:
    return max(tail.high - tail.usual, LEAST_TAIL_WEIGHT)


@inline
def threshold_of(tail: Record, opposite: Record, age: int, above_usual: float) -> float:
    least = NOTHING
    if is_known(opposite, tail):
        least = max(opposite.high - OTHER_SIDE, _ranked_peak(opposite, age) - OTHER_PEAKS)
    if not is_known(tail, opposite):
        return least
    return max(least, tail.high, tail.usual + above_usual, _ranked_peak(tail, age))


@inline
def _ranked_peak(tail: Record, age: int) -> float:
    rank = RANK * age / (age + RANK_POINTS)
    return blend(tail.peaks[int(rank)], tail.peaks[int(rank) + 1], rank - int(rank))


@inline
def _learn_noise(tail: Record, size: float, age: int) -> None:
    if age <= WARM_UP and size > tail.high:
        tail.high, tail.usual = size, size - FIRST_TAIL_WEIGHT
    haste = min(0.5, 2 * BLOCK / age)  # a young series learns faster
    tail.usual += max(USUAL_RATE, haste) * ((size > tail.usual) - USUAL_SHARE)
    tail.high += max(HIGH_RATE, 2 * haste) * ((size > tail.high) - HIGH_SHARE)
    tail.high = max(tail.high, NOTHING)
    tail.usual = max(tail.usual, tail.high - MOST_TAIL_WEIGHT)


@inline
def _learn_peaks(tail: Record, size: float, age: int, span: float) -> None:
    fade = np.float32(min(0.5, BLOCK / span))
    # Not the high size alone, which keeps falling on a constant series.
    rest = np.float32(max(tail.high, tail.peaks[PEAKS - 1] - MOST_TAIL_WEIGHT))
    for rank in range(PEAKS):
        tail.peaks[rank] += (rest - tail.peaks[rank]) * fade

    if not tail.blocks:
        tail.excursion, tail.due = size, max(tail.due, int(EXCURSION_BLOCKS))
    tail.excursion, tail.blocks = max(tail.excursion, size), tail.blocks + 1
    ended = size <= tail.excursion - EXCURSION_FALL or age <= WARM_UP
    if ended or tail.blocks >= tail.due:
        peak = tail.excursion
        for rank in range(PEAKS if peak > tail.peaks[PEAKS - 1] else 0):
            tail.peaks[rank], peak = max(peak, tail.peaks[rank]), min(peak, tail.peaks[rank])
        goes_on = not ended and size >= rest
        tail.blocks, tail.due = 0, min(int(tail.due * EXCURSION_GROWTH), LONGEST_EXCURSION) if goes_on else 0
