"""The fifth stage: each member's distance becomes a score, on which 1 is the bar.

A member is judged by its own past on the series, high and low apart. It remembers the peaks of its largest
excursions, and its bar is a margin above one of the lesser of them, so that a few incidents cannot deafen it.

How long peaks are remembered depends on the everyday noise. Where that is heavy-tailed, a large peak is more of the
same and is kept. Where it is light-tailed, a large peak was an incident, and is soon forgotten.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Record, Records, kernel, record, step, wipe
from detectors.durations import DAY
from detectors.members import Kernel
from detectors.points import Rows, Values
from detectors.verdicts import Status

WARM_UP = 32  # points before a series with no model is judged
BLOCK = 8  # points: a member learns from the largest distance in each block
PEAKS = 10
NOTHING = -300  # the log of a bar that anything clears
LEAST_BUDGET = 24
MOST_SCORE = 1000.0

USUAL_SHARE = 0.33  # of blocks pass the usual size
HIGH_SHARE = 0.054  # of blocks pass the high size; heaviness is the log of high over usual
USUAL_RATE = 0.043  # how far, as a log, one block can move a size
HIGH_RATE = 0.086
LULL_BLOCKS = 8.0  # after so many below it, the high size falls faster: a long incident had lifted it
MOST_LULL = 40
LEAST_HEAVINESS = 0.3
MOST_HEAVINESS = 2.5
FIRST_HEAVINESS = 0.7

EXCURSION_FALL = 0.87  # an excursion ends at a block this far, as a log, below its peak
EXCURSION_BLOCKS = 3.0  # or after this many blocks
EXCURSION_GROWTH = 1.5  # and then each part of it lasts this much longer, so that one incident makes few peaks
RANK = 7.5  # of the peak that sets the bar, counted from 0
RANK_POINTS = 250.0  # at this age a series uses half that rank, as it has few peaks yet
LEAST_PEAKS = 3  # on a series that hardly ever moves, the moves that it takes to become usual
OTHER_SIDE = 0.7  # a bar is no further than this, as a log, below the opposite high size

# The budget is in points per false alert. These hold at `USUAL_BUDGET`, and grow as a power of it.
USUAL_BUDGET = 2016.0  # a week at five minutes
MARGIN = 1.43
MARGIN_POWER = 0.11
PEAK_MEMORY = 43_000.0  # points, at a heaviness of 1
MEMORY_POWER = 0.1
HEAVINESS_POWER = 3  # of the memory
MEAN_FLOOR = 0.5
FIRST_DAYS = 2.0  # until a series has shown its daily round, a new level is less of a surprise
FIRST_DAYS_MARGIN = 1.2  # as a log: what is added at the start to the bars of members that watch the level
X_CAP = 10.0
X_CH = 4.0
YOUTH_POINTS = 36.0  # the margin is doubled at this age, and falls as the series' past grows

EXPERIENCE = record(points="i8")
GAUGE = record(scale=("f8", 2), largest=("f8", 2))
"""What each point needs of a seat, high side first: one over the bar, and the block's largest distance so far."""
TAIL = record(
    usual="f4",  # sizes and peaks are logs
    high="f4",
    excursion="f4",
    blocks="u2",  # since the excursion began
    due="u2",
    moves="u1",
    lull="f4",
    peaks=("f4", PEAKS),
)
TAILS = record(high=TAIL, low=TAIL)


@kernel
def calibrate(
    terms: Records,
    seats: Records,
    counts: NDArray[np.uint8],
    experiences: Records,
    gauges: Records,
    tails: Records,
    rows: Rows,
    admitted: Records,
    scores: Values,
    bands: Values,
) -> None:
    """Turn the distances in `scores` into scores, keeping their signs, and note the band's width on each side."""
    for i in range(len(rows)):
        if admitted[i].restart:
            wipe(experiences, rows[i])
            wipe(gauges, rows[i])
            wipe(tails, rows[i])
        if admitted[i].status != Status.SCORED:
            continue
        row = rows[i]
        experience, ease = experiences[row], 1 / terms[row].threshold
        experience.points += 1
        for number in range(counts[row] + 1):
            if seats[row, number].kernel != Kernel.FACT:
                gauge, distance = gauges[row, number], scores[i, number]
                side = int(distance < 0)
                gauge.largest[side] = max(gauge.largest[side], abs(distance))
                scores[i, number] = min(max(distance * gauge.scale[side] * ease, -MOST_SCORE), MOST_SCORE)
        for side in range(2):
            bands[i, side] = terms[row].threshold / gauges[row, counts[row]].scale[side]
        if experience.points <= WARM_UP:
            admitted[i].status = Status.WARMING.value
        if experience.points % BLOCK == 0:
            _close_block(
                seats[row],
                counts[row],
                gauges[row],
                tails[row],
                experience.points,
                terms[row].budget,
                admitted[i].step,
            )


@step
def _close_block(
    seats: Records, count: int, gauges: Records, tails: Records, age: int, budget: float, usual_step: float
) -> None:
    newness = FIRST_DAYS_MARGIN * max(0.0, 1 - age * usual_step / (FIRST_DAYS * DAY))
    rarity = np.log(max(budget / usual_step, LEAST_BUDGET) / USUAL_BUDGET)
    margin = np.log(MARGIN * (1 + YOUTH_POINTS / age)) + MARGIN_POWER * rarity
    memory = PEAK_MEMORY * np.exp(MEMORY_POWER * rarity)
    band = tails[count]
    mean_floor = (
        min(band.high.usual, band.low.usual) + np.log(MEAN_FLOOR)
        if min(band.high.moves, band.low.moves) >= LEAST_PEAKS
        else NOTHING
    )
    for number in range(count + 1):
        if seats[number].kernel != Kernel.FACT:
            gauge, high, low = gauges[number], tails[number].high, tails[number].low
            for side in range(2):
                tail = low if side else high
                size = np.log(gauge.largest[side]) if gauge.largest[side] else -np.inf
                gauge.largest[side] = 0
                _learn_sizes(tail, size, age)
                _learn_peaks(tail, size, age, memory)
            floor = mean_floor if seats[number].lasting else NOTHING
            extra = 0.0 if seats[number].sudden else newness
            gauge.scale[0] = np.exp(-max(floor, _bar(high, low, age)) - margin - extra)
            gauge.scale[1] = np.exp(-max(floor, _bar(low, high, age)) - margin - extra)


@step
def _learn_sizes(tail: Record, size: float, age: int) -> None:
    """Nudge the two sizes towards their quantiles."""
    tail.moves = min(tail.moves + (size > -np.inf), LEAST_PEAKS)
    if not tail.moves:
        return
    if not tail.usual and not tail.high:
        tail.high = tail.usual = size - MOST_HEAVINESS
        tail.peaks[:] = tail.high
    if (age <= WARM_UP or tail.high == tail.usual) and size > tail.high:
        tail.high, tail.usual = size, size - FIRST_HEAVINESS
    haste = min(0.5, 2 * BLOCK / age)  # a young series learns faster
    tail.usual += max(USUAL_RATE, haste) * ((size > tail.usual) - USUAL_SHARE)
    tail.lull = 0 if size > tail.high else max(0, min(tail.lull + (1 if size > tail.usual else -0.25), MOST_LULL))
    fall = HIGH_SHARE * max(1.0, tail.lull / LULL_BLOCKS)
    tail.high += max(HIGH_RATE, 2 * haste) * ((size > tail.high) - fall)
    tail.usual = max(tail.usual, tail.high - MOST_HEAVINESS)


@step
def _learn_peaks(tail: Record, size: float, age: int, memory: float) -> None:
    if not tail.moves:
        return
    high = max(tail.high, tail.peaks[PEAKS - 1] - MOST_HEAVINESS)  # on a series at rest the sizes sink without end
    fade = np.float32(min(0.5, BLOCK / memory / _heaviness(tail) ** HEAVINESS_POWER))
    for rank in range(PEAKS):
        tail.peaks[rank] += (np.float32(high) - tail.peaks[rank]) * fade
    if not tail.blocks:
        tail.excursion, tail.due = size, max(tail.due, int(EXCURSION_BLOCKS))
    tail.excursion, tail.blocks = max(tail.excursion, size), tail.blocks + 1
    ended = size <= tail.excursion - EXCURSION_FALL or age <= WARM_UP
    if ended or tail.blocks >= tail.due:
        peak = tail.excursion
        for rank in range(PEAKS if peak > tail.peaks[PEAKS - 1] else 0):
            tail.peaks[rank], peak = max(peak, tail.peaks[rank]), min(peak, tail.peaks[rank])
        tail.blocks, tail.due = 0, 0 if ended or size < high else min(int(tail.due * EXCURSION_GROWTH), 1000)


@step
def _heaviness(tail: Record) -> float:
    return max(tail.high - tail.usual, LEAST_HEAVINESS)


@step
def _bar(tail: Record, opposite: Record, age: int) -> float:
    bar = opposite.high - OTHER_SIDE if opposite.moves >= LEAST_PEAKS else NOTHING
    if tail.moves < LEAST_PEAKS:
        return bar
    rank = min(RANK * age / (age + RANK_POINTS), PEAKS - 1.001)
    above, below = tail.peaks[int(rank)], tail.peaks[int(rank) + 1]
    return max(
        bar,
        min(above + (below - above) * (rank - int(rank)), tail.high + np.log(X_CAP) + X_CH * (_heaviness(tail) - 0.6)),
        tail.high,
    )
