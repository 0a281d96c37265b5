"""Keeping the false-alert budget on a series whose noise throws isolated spikes.

Noise nears the threshold often, and for one point at a time; an incident mostly clears it by far, or lasts. Each isolated
excursion near the threshold is a level that time pays off, and a series in level asks more of a isolated point, the more so the
heavier its noise. Two points in a row meet the usual threshold.
"""

import numpy as np

from detectors.jit import Record, inline, record

SUSTAINED = (
    0.11  # share of the band that two residuals in a row must pass, on one side, for the second not to be isolated
)
ALIKE = 0.2  # and share of the greater of the two that the lesser must reach
NEAR_SCORE = 0.75  # near misses count too, as they are many and so tell the rate sooner
FAR_SCORE = 2.0  # times the tail_weight squared: an excursion this far beyond the threshold is not taken for noise
EXCURSION_POINTS = 8  # quiet ones, that end an excursion
LEAK_RATE = 0.75  # excursions paid off per budget
BUCKET_SIZE = 10.0  # excursions, which may well have been incidents
OVERFLOW_STEP = 0.4  # what each further one adds to the log of the threshold, where the noise is heavy
LIGHT_TAIL = 0.4  # a tail_weight at which nothing is added; one more than this is heavy

BUCKET = record(level="f8", reach="f8", peak="f8", below="i8", lasted="?")


@inline
def is_isolated(bucket: Record, reach: float) -> bool:
    """`reach` is the residual as a share of the band."""
    last, bucket.reach = bucket.reach, reach
    lesser, greater = min(abs(last), abs(reach)), max(abs(last), abs(reach))
    return (last > 0) != (reach > 0) or lesser <= max(SUSTAINED, ALIKE * greater)


@inline
def isolated_threshold(bucket: Record, tail_weight: float) -> float:
    return np.exp(OVERFLOW_STEP * max(0.0, bucket.level - BUCKET_SIZE) * min(max(0.0, tail_weight - LIGHT_TAIL), 1.0))


@inline
def update_bucket(bucket: Record, score: float, isolated: bool, tail_weight: float, budgets_passed: float) -> None:
    bucket.level = max(0.0, bucket.level - LEAK_RATE * budgets_passed)
    bucket.peak, bucket.below = max(bucket.peak, score), 0 if score >= NEAR_SCORE else bucket.below + 1
    bucket.lasted = bucket.lasted or (score >= NEAR_SCORE and not isolated)
    if bucket.below == EXCURSION_POINTS:
        bucket.level += not bucket.lasted and NEAR_SCORE <= bucket.peak < 1 + FAR_SCORE * tail_weight**2
        bucket.peak, bucket.lasted = 0.0, False
