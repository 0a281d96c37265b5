"""Keeping the false-alert budget on a series whose noise throws lone spikes.

Noise clears the bar narrowly and for one point; an incident mostly clears it by far, or lasts. Each narrow, lone
excursion is a debt that time pays off, and a series in debt asks more of a lone point. Two in a row meet the usual bar.
"""

from detectors.compiled import Record, record, step

SUSTAINED = 0.15  # share of the band that two residuals in a row must pass, on one side, for the second not to be lone
NEAR_SCORE = 0.75
NARROW = 2.0
LIGHT = 0.55
EXCURSION_POINTS = 8  # below the bar, that end an excursion
ALLOWANCE = 0.9  # narrow excursions paid off per budget; the rest of the budget is for the tail beyond them
FREE_DEBT = 6.0  # excursions, which may well have been incidents
CAUTION_STEP = 0.5  # share of the bar that each further one adds

CAUTION = record(debt="f8", reach="f8", peak="f8", below="i8", lasted="?")


@step
def is_lone(caution: Record, reach: float) -> bool:
    """`reach` is the residual as a share of the band."""
    last, caution.reach = caution.reach, reach
    return not (min(last, reach) > SUSTAINED or max(last, reach) < -SUSTAINED)


@step
def lone_bar(caution: Record, heaviness: float) -> float:
    return 1 + CAUTION_STEP * max(0.0, caution.debt - FREE_DEBT) * min(max(0.0, heaviness - LIGHT), 1.0)


@step
def keep_account(caution: Record, score: float, lone: bool, heaviness: float, budgets_passed: float) -> None:
    caution.debt = max(0.0, caution.debt - ALLOWANCE * budgets_passed)
    caution.peak, caution.below = max(caution.peak, score), 0 if score >= NEAR_SCORE else caution.below + 1
    caution.lasted = caution.lasted or (score >= NEAR_SCORE and not lone)
    if caution.below == EXCURSION_POINTS:
        caution.debt += not caution.lasted and NEAR_SCORE <= caution.peak < 1 + NARROW * heaviness**2
        caution.peak, caution.lasted = 0.0, False
