"""Keeping the false-alert budget on a series whose noise throws isolated spikes.

A leaky bucket counts isolated excursions near the threshold, and leaks at the budget's rate. When it overflows, the
threshold for isolated points rises, the more so the heavier the noise's tail. Two high points in a row are not
isolated, so an incident that lasts still meets the usual threshold.
"""

import numpy as np

from detectors.core.records import Record, record
from detectors.jit import inline

SUSTAINED = 0.11  # share of the band: two residuals in a row beyond it, on one side, are not isolated
ALIKE = 0.2  # and share of the greater of the two that the lesser must reach
NEAR_SCORE = 0.75  # near misses count too, as they are many and so tell the rate sooner
FAR_SCORE = 2.0  # times the tail weight squared: an excursion this far beyond the threshold is not taken for noise
EXCURSION_POINTS = 8  # quiet ones, that end an excursion
LEAK_RATE = 0.75  # excursions per `false_alert_every`
BUCKET_SIZE = 10.0  # excursions, as the first few may well have been incidents
OVERFLOW_STEP = 0.4  # what each further one adds to the log of the threshold, for a heavy tail
LIGHT_TAIL = 0.4  # a tail weight at which nothing is added; one more than this is heavy

BUCKET = record(level="f8", reach="f8", peak="f8", below="i8", lasted="?", run="i8", running="?")
"""The last two are the milliseconds for which points have been anomalous, where a rule has `for`."""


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
