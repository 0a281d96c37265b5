"""The fifth stage: each member's distance becomes a score, on which 1 is the bar.

A member is judged by its own past on the series, high and low apart, plus a margin that keeps the false-alert budget.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import DAY
from detectors.core.points import Rows, Values
from detectors.core.verdicts import Status
from detectors.jit import Record, Records, kernel, record, step, wipe
from detectors.members import Kernel
from detectors.prefetch import ahead, prefetch
from detectors.stages.calibration.tails import (
    BLOCK,
    NOTHING,
    TAIL,
    WARM_UP,
    bar_of,
    heaviness_of,
    is_known,
    learn_block,
)
from detectors.stages.preprocess.flatline import Motion

LEAST_HISTORY = 24  # points that a model needs, and after which its series is judged
MOST_SCORE = 1000.0  # what the first move of a constant series scores

# The budget is counted in points per false alert. The margin and the memory hold at the usual budget, and each grows
# as a power of it.
USUAL_BUDGET = 2016  # a week at five minutes
LEAST_BUDGET = 24  # a monthly series is not to alert every week
MARGIN = 1.43  # times the ranked peak
MARGIN_POWER = 0.1
PEAK_MEMORY = 15_000.0  # points
MEMORY_POWER = 0.03

ABOVE_USUAL = 0.8  # as a log: the least bar over the usual size, so that plain Gaussian noise stays quiet
SLOW_POWER = 0.07  # gives back part of the margin of a short budget, for such noise alone
YOUTH_POINTS = 22.0  # the margin is doubled at this age, and falls as the series' past grows
FIRST_DAYS = 2.0  # until a series has shown its daily round, a new level is less of a surprise
FIRST_DAYS_MARGIN = 1.5  # as a log: what is added at the start to the bars of members that watch the level
MEAN_FLOOR = 1.3  # share of the usual residual: a mean below this is what noise alone would give

EXPERIENCE = record(points="i8", heaviness="f8")
GAUGE = record(scale=("f8", 2), largest=("f8", 2))
"""What each point needs of a seat, high side first: one over the bar, and the block's largest distance so far."""
WIDTHS = record(above="f8", below="f8", heaviness="f8")
"""The band of a lone residual, and the heaviness of the noise in it."""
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
    bands: Records,
) -> None:
    """Turn the distances in `scores` into scores, keeping their signs, and note the band's width on each side."""
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(terms, soon)
        prefetch(seats, soon)
        prefetch(gauges, soon)
        if experiences[soon].points % BLOCK == BLOCK - 1:
            prefetch(tails, soon)

        row = rows[i]
        if admitted[i].restart:
            wipe(experiences, row)
            wipe(gauges, row)
            wipe(tails, row)
        if admitted[i].status != Status.SCORED:
            continue
        band, ease = counts[row], 1 / terms[row].threshold
        moving = admitted[i].motion == Motion.MOVING
        for number in range(band + 1):
            if seats[row, number].kernel != Kernel.FACT:
                gauge, distance = gauges[row, number], scores[i, number] if moving else 0.0
                side = int(distance < 0)
                gauge.largest[side] = max(gauge.largest[side], abs(distance))
                scores[i, number] = min(max(distance * gauge.scale[side] * ease, -MOST_SCORE), MOST_SCORE)
        bands[i].above = terms[row].threshold / gauges[row, band].scale[0]
        bands[i].below = terms[row].threshold / gauges[row, band].scale[1]
        bands[i].heaviness = experiences[row].heaviness

        age = experiences[row].points = experiences[row].points + moving
        if age <= (LEAST_HISTORY if terms[row].trained else WARM_UP):
            admitted[i].status = Status.WARMING.value
        if moving and age % BLOCK == 0:
            _close_block(seats[row], gauges[row], tails[row], band, age, terms[row].budget, admitted[i])
            experiences[row].heaviness = max(heaviness_of(tails[row, band].high), heaviness_of(tails[row, band].low))


@step
def _close_block(
    seats: Records, gauges: Records, tails: Records, band: int, age: int, budget: float, point: Record
) -> None:
    rarity = np.log(max(budget / point.step, LEAST_BUDGET) / USUAL_BUDGET)
    margin = np.log(MARGIN * (1 + YOUTH_POINTS / age)) + MARGIN_POWER * rarity
    memory = PEAK_MEMORY * np.exp(MEMORY_POWER * rarity)
    above_usual = ABOVE_USUAL - SLOW_POWER * min(rarity, 0.0)
    newness = FIRST_DAYS_MARGIN * max(0.0, 1 - age * point.step / (FIRST_DAYS * DAY))
    above, below = tails[band].high, tails[band].low
    noisy = is_known(above, below) and is_known(below, above)
    noise = min(above.usual, below.usual) + np.log(MEAN_FLOOR) if noisy else NOTHING
    for number in range(band + 1):
        seat, gauge, high, low = seats[number], gauges[number], tails[number].high, tails[number].low
        if seat.kernel != Kernel.FACT:
            for side in range(2):
                learn_block(low if side else high, gauge.largest[side], age, memory, point.sparsity)
                gauge.largest[side] = 0
            least = noise if seat.lasting else NOTHING
            own_margin = margin if seat.sudden or number == band else margin + newness
            gauge.scale[0] = np.exp(-max(least, bar_of(high, low, age, above_usual)) - own_margin)
            gauge.scale[1] = np.exp(-max(least, bar_of(low, high, age, above_usual)) - own_margin)
