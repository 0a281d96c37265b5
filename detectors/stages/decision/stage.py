"""The vote: ask the budget for the point's threshold, score the members' tally, and classify the result."""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.records import Records, record
from detectors.core.verdicts import NO_INCIDENT, Status
from detectors.jit import kernel
from detectors.prefetch import ahead, prefetch
from detectors.stages.calibration.stage import LEAST_HISTORY
from detectors.stages.decision.budget import is_isolated, isolated_threshold, update_bucket
from detectors.stages.decision.classify import classify, report_rising
from detectors.stages.decision.combine import Vote, combine, scaled
from detectors.stages.decision.limits import apply_limits
from detectors.stages.decision.peaks import PEAK_BLOCK

HELD_POWER = 0.25  # of a score that is held on its side of 1, so that such scores keep their order
LIGHT_TAIL = 0.88  # a tail weight. Lighter noise throws few outliers, so one is told however often it comes
PLAIN_SCORE = 1.08  # of the weighted vote, from which a point is such an outlier
NEXT_TO_NOTHING = 1e-6  # share of the smallest change: a series at rest is expected at 0, not at 1e-100

PARAMS = record(
    budget="f8",  # milliseconds per false alert
    threshold="f8",
    patience="f8",
    share="f8",
    min_absolute="f8",
    min_relative="f8",
    above="f8",
    below="f8",
    duration="i8",
    added="u4",  # a bit for each slot whose member is none of the default ones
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
    tallies: Records,
    features: Records,
    factors: Values,
    decisions: Records,
) -> None:
    scratch = np.zeros(scores.shape[1])
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(params, soon)
        prefetch(buckets, soon)

        row, sample, forecast, tally, point = rows[i], preprocessed[i], expected[i], tallies[i], decisions[i]
        point.incident = NO_INCIDENT
        if sample.status != Status.SCORED:
            point.expected = point.lower = point.upper = np.nan
            if sample.status == Status.WARMING:
                apply_limits(point, params[row], sample, buckets[row])
            continue
        bucket, band, resolution = buckets[row], bands[i], forecast.resolution
        point.expected = forecast.trend + forecast.seasonal
        if abs(point.expected) < NEXT_TO_NOTHING * resolution:
            point.expected = 0.0

        reach = forecast.residual / forecast.noisiness / (band.above if forecast.residual > 0 else band.below)
        isolated, raised = is_isolated(bucket, reach), isolated_threshold(bucket, band.tail_weight)
        if isolated and raised > 1:
            combine(params[row], slots[row, : counts[row]], scores[i], raised, scratch, tally)
        factor, point.votes = 1.0, tally.votes
        # A state from before the learned vote has no features until it has seen as many points as a model needs.
        if params[row].vote == Vote.LEARNED and features[i].points * PEAK_BLOCK > LEAST_HISTORY:
            # The network knows the default members only, so it cannot overrule one that was added.
            factor = max(factors[i], 1.0) if params[row].added >> tally.strongest & 1 else factors[i]
            point.votes |= int(scaled(tally.combined, factor, tally) >= 1) << tally.strongest
        score = scaled(tally.combined, factor, tally)
        plain = band.tail_weight < LIGHT_TAIL and tally.combined >= PLAIN_SCORE
        if tally.new or plain:  # the network may rank it lower, but not hush it
            score = max(score, min(tally.combined, tally.combined**HELD_POWER))
        # The budget holds a point below 1, but is not to rank it under plainer ones.
        point.score = max(tally.check, score, min(scaled(tally.unraised, factor, tally), score**HELD_POWER))
        update_bucket(bucket, score, isolated, band.tail_weight, sample.step / params[row].budget)
        width = forecast.unit * forecast.hour_noise * raised
        above, below = band.above * width * forecast.widening[0], band.below * width * forecast.widening[1]
        classify(point, params[row], sample, above, below, tally.hint, forecast)
        if sample.rising:
            report_rising(point, sample)
        apply_limits(point, params[row], sample, bucket)
