"""Calibration: dividing each member's distance by its threshold.

The threshold comes from the member's own past on the series, high and low apart, plus a margin for the false-alert
budget.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import DAY, WEEK
from detectors.core.points import Rows, Values
from detectors.core.records import Record, Records, new_records, record, starting_at
from detectors.core.verdicts import Status
from detectors.jit import inline, kernel, reset
from detectors.members import Kernel, View
from detectors.prefetch import ahead, prefetch
from detectors.stages.calibration.tails import (
    BLOCK,
    FIRST_TAIL_WEIGHT,
    NOTHING,
    TAIL,
    WARM_UP,
    is_known,
    learn_block,
    tail_weight_of,
    threshold_of,
)
from detectors.stages.preprocess.flatline import Motion

LEAST_HISTORY = 24  # points that a model needs, and after which its series is judged
MOST_SCORE = 1000.0  # what the first move of a constant series scores

# The budget is counted in points per false alert. The margin and the span hold at the usual budget, and each grows
# as a power of it.
USUAL_BUDGET = 2016  # a week at five minutes
LEAST_BUDGET = 24  # a monthly series is not to alert every week
MARGIN = 1.43  # times the ranked peak
MARGIN_POWER = 0.1
HEAVY_POWER = 1.0  # is added for a budget over the default, per unit of tail weight: heavy tails fall off slowly
PEAK_SPAN = 15_000.0  # points
SPAN_POWER = 0.03

ABOVE_USUAL = 0.8  # as a log: the least threshold over the usual size, so that plain Gaussian noise stays quiet
SLOW_POWER = 0.07  # raises that floor when the budget is shorter than the usual one
YOUNG_POINTS = 22.0  # the margin is doubled at this age, and falls as the series' past grows
FIRST_DAYS = 2.0  # until a series has shown its daily cycle, a new level is less of a surprise
FIRST_DAYS_MARGIN = 1.5  # as a log: what is added at the start to the thresholds of members that watch the level
MEAN_FLOOR = 1.3  # share of the usual residual: a mean below this is what noise alone would give
LEAST_SHORTFALL = 0.4  # as a log of a ratio: smaller losses are left to the other members

# While a series stays to one side, its blocks are joined. Or the thresholds would run away from an incident's onset.
RUN_POINTS = 8  # to one side, from which they are
RUN_BLOCKS = 16  # joined into one, at most
RUN_AGE = 600  # points: a younger series has to learn from all that it does

CALIBRATION = record(points="i8", tail_weight="f8", strictness=starting_at(1.0, "f8"))
SCORE_SCALE = record(factor=("f8", 2), largest=("f8", 2))
"""Per member and direction, high first: 1 / threshold, and the largest distance in the current block."""
BAND_WIDTHS = record(above="f8", below="f8", tail_weight="f8", strictness="f8", age="i8")
"""How far an isolated residual may go each way before it is anomalous, and the tail weight of the residuals. Also the
thresholds as a multiple of those with default settings, and the points that they were learned from."""
TAILS = record(high=TAIL, low=TAIL)
_NEW_CALIBRATION, _NEW_SCALE, _NEW_TAILS = map(new_records, (CALIBRATION, SCORE_SCALE, TAILS))


@kernel
def calibrate(
    params: Records,
    slots: Records,
    counts: NDArray[np.uint8],
    calibrations: Records,
    scales: Records,
    tails: Records,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    scores: Values,
    bands: Records,
) -> None:
    """Turn the distances in `scores` into scores, keeping their signs, and note the band's width on each side."""
    for i in range(len(rows)):
        prefetch(calibrations, rows[ahead(rows, i, 2)])
        soon = rows[ahead(rows, i)]
        prefetch(params, soon)
        prefetch(slots, soon)
        prefetch(scales, soon)
        if calibrations[soon].points % BLOCK == BLOCK - 1:
            prefetch(tails, soon)

        row = rows[i]
        if preprocessed[i].restart:
            reset(calibrations, row, _NEW_CALIBRATION)
            reset(scales, row, _NEW_SCALE)
            reset(tails, row, _NEW_TAILS)
        if preprocessed[i].status != Status.SCORED:
            continue
        band, inverse_threshold = counts[row], 1 / params[row].threshold
        moving = preprocessed[i].motion == Motion.MOVING
        for number in range(band + 1):
            if slots[row, number].kernel != Kernel.CHECK:
                scale, distance = scales[row, number], scores[i, number] if moving else 0.0
                side = int(distance < 0)
                scale.largest[side] = max(scale.largest[side], abs(distance))
                scores[i, number] = min(max(distance * scale.factor[side] * inverse_threshold, -MOST_SCORE), MOST_SCORE)
        bands[i].above = params[row].threshold / scales[row, band].factor[0]
        bands[i].below = params[row].threshold / scales[row, band].factor[1]
        bands[i].tail_weight, bands[i].age = calibrations[row].tail_weight, calibrations[row].points
        bands[i].strictness = calibrations[row].strictness * params[row].threshold

        age = calibrations[row].points = calibrations[row].points + moving
        if age <= (LEAST_HISTORY if params[row].trained else WARM_UP):
            preprocessed[i].status = Status.WARMING.value
        joined = (
            expected[i].run >= RUN_POINTS and not expected[i].settling and age > RUN_AGE and age % (BLOCK * RUN_BLOCKS)
        )
        if moving and age % BLOCK == 0 and not joined:
            _close_block(
                slots[row], scales[row], tails[row], band, calibrations[row], params[row].budget, preprocessed[i]
            )
            calibrations[row].tail_weight = max(
                tail_weight_of(tails[row, band].high), tail_weight_of(tails[row, band].low)
            )


@inline
def _rarity(budget: float, usual_step: float) -> float:
    return np.log(max(budget / usual_step, LEAST_BUDGET) / USUAL_BUDGET)


@inline
def _close_block(
    slots: Records, scales: Records, tails: Records, band: int, calibration: Record, budget: float, point: Record
) -> None:
    age, rarity, default = calibration.points, _rarity(budget, point.step), _rarity(WEEK, point.step)
    heaviness = max(0.0, calibration.tail_weight - FIRST_TAIL_WEIGHT) if rarity > default else 0.0
    stricter = (MARGIN_POWER + HEAVY_POWER * heaviness) * (rarity - default)
    calibration.strictness = np.exp(stricter)
    margin = np.log(MARGIN * (1 + YOUNG_POINTS / age)) + MARGIN_POWER * default + stricter
    span = PEAK_SPAN * np.exp(SPAN_POWER * rarity)
    above_usual = ABOVE_USUAL - SLOW_POWER * min(rarity, 0.0)
    early_margin = FIRST_DAYS_MARGIN * max(0.0, 1 - age * point.step / (FIRST_DAYS * DAY))
    above, below = tails[band].high, tails[band].low
    noisy = is_known(above, below) and is_known(below, above)
    noise = min(above.usual, below.usual) + np.log(MEAN_FLOOR) if noisy else NOTHING
    for number in range(band + 1):
        slot, scale, high, low = slots[number], scales[number], tails[number].high, tails[number].low
        if slot.kernel != Kernel.CHECK:
            for side in range(2):
                learn_block(low if side else high, scale.largest[side], age, span, point.sparsity)
                scale.largest[side] = 0
            least = noise if slot.lasting else NOTHING
            if slot.first == View.SHORTFALL:
                least = np.log(LEAST_SHORTFALL)
            own_margin = margin if slot.sudden or number == band else margin + early_margin
            scale.factor[0] = np.exp(-max(least, threshold_of(high, low, age, above_usual)) - own_margin)
            scale.factor[1] = np.exp(-max(least, threshold_of(low, high, age, above_usual)) - own_margin)
