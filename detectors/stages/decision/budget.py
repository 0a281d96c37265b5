"""Keeping the false-alert budget on a series whose noise throws lone spikes.

Noise nears the bar often, and for one point at a time; an incident mostly clears it by far, or lasts. Each lone
excursion near the bar is a debt that time pays off, and a series in debt asks more of a lone point, the more so the
heavier its noise. Two points in a row meet the usual bar.
"""

import numpy as np

from detectors.jit import Record, record, step

SUSTAINED = 0.11  # share of the band that two residuals in a row must pass, on one side, for the second not to be lone
ALIKE = 0.2  # and share of the greater of the two that the lesser must reach
NEAR_SCORE = 0.75  # near misses count too, as they are many and so tell the rate sooner
FAR_SCORE = 2.0  # times the heaviness squared: an excursion this far beyond the bar is not taken for noise
EXCURSION_POINTS = 8  # quiet ones, that end an excursion
ALLOWANCE = 0.75  # excursions paid off per budget
FREE_DEBT = 10.0  # excursions, which may well have been incidents
CAUTION_STEP = 0.4  # what each further one adds to the log of the bar, where the noise is heavy
LIGHT = 0.4  # a heaviness at which nothing is added; one more than this is heavy

CAUTION = record(debt="f8", reach="f8", peak="f8", below="i8", lasted="?")


@step
def is_lone(caution: Record, reach: float) -> bool:
    """`reach` is the residual as a share of the band."""
    last, caution.reach = caution.reach, reach
    lesser, greater = min(abs(last), abs(reach)), max(abs(last), abs(reach))
    return (last > 0) != (reach > 0) or lesser <= max(SUSTAINED, ALIKE * greater)


@step
def lone_bar(caution: Record, heaviness: float) -> float:
    return np.exp(CAUTION_STEP * max(0.0, caution.debt - FREE_DEBT) * min(max(0.0, heaviness - LIGHT), 1.0))


@step
def keep_account(caution: Record, score: float, lone: bool, heaviness: float, budgets_passed: float) -> None:
    caution.debt = max(0.0, caution.debt - ALLOWANCE * budgets_passed)
    caution.peak, caution.below = max(caution.peak, score), 0 if score >= NEAR_SCORE else caution.below + 1
    caution.lasted = caution.lasted or (score >= NEAR_SCORE and not lone)
    if caution.below == EXCURSION_POINTS:
        caution.debt += not caution.lasted and NEAR_SCORE <= caution.peak < 1 + FAR_SCORE * heaviness**2
        caution.peak, caution.lasted = 0.0, False
