"""The vote: ask the budget for the point's threshold, combine the members' scores, and classify the result."""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.records import Records, record
from detectors.core.verdicts import NO_INCIDENT, Status
from detectors.jit import kernel
from detectors.prefetch import ahead, prefetch
from detectors.stages.decision.budget import is_isolated, isolated_threshold, update_bucket
from detectors.stages.decision.classify import classify
from detectors.stages.decision.combine import combine

# This share of the series' smallest change is added to a threshold: a count of 2 is no anomaly where 1 is usual.
RESOLUTION_SHARE = 0.7
NEXT_TO_NOTHING = 1e-6  # share of that change: a series at rest is expected at 0, not at 1e-100

PARAMS = record(
    budget="f8",  # milliseconds per false alert
    threshold="f8",
    patience="f8",
    share="f8",
    min_absolute="f8",
    min_relative="f8",
    vote="u1",
    trained="?",
    up="?",
    down="?",
)
"""A series' decision parameters, from its rules and its model."""


@kernel
def vote(
    params: Records,
    slots: Records,
    counts: NDArray[np.uint8],
    buckets: Records,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    scores: Values,
    bands: Records,
    decisions: Records,
) -> None:
    scratch = np.zeros(scores.shape[1])
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(params, soon)
        prefetch(slots, soon)
        prefetch(buckets, soon)

        row, value, forecast, point = rows[i], preprocessed[i].value, expected[i], decisions[i]
        point.incident = NO_INCIDENT
        if preprocessed[i].status != Status.SCORED:
            point.expected = point.lower = point.upper = np.nan
            continue
        bucket, band, resolution = buckets[row], bands[i], forecast.resolution
        point.expected = forecast.trend + forecast.seasonal
        if abs(point.expected) < NEXT_TO_NOTHING * resolution:
            point.expected = 0.0

        reach = forecast.residual / forecast.noisiness / (band.above if forecast.residual > 0 else band.below)
        isolated, raised = is_isolated(bucket, reach), isolated_threshold(bucket, band.tail_weight)
        coarseness = RESOLUTION_SHARE * resolution / max(abs(value - point.expected), resolution or 1.0)
        score, hint = combine(
            params[row], slots[row, : counts[row]], scores[i], raised if isolated else 1.0, coarseness, scratch, point
        )
        update_bucket(bucket, score, isolated, band.tail_weight, preprocessed[i].step / params[row].budget)
        width = forecast.unit * forecast.noisiness * raised
        classify(point, params[row], value, band.above * width, band.below * width, hint, forecast)
