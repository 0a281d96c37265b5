"""What the learned vote reads of a point: the members' scores, and the baseline's signals against their own past.

Every feature is a ratio, so none depends on the series' unit. A change here needs a new fit (`training.vote`).
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import DAY
from detectors.core.points import Rows, Values
from detectors.core.records import Record, Records, new_records, record
from detectors.core.verdicts import Status
from detectors.jit import inline, kernel, reset
from detectors.members import Kernel, View
from detectors.prefetch import ahead, prefetch
from detectors.stages.decision.combine import STRONGEST, combine
from detectors.stages.decision.peaks import MEMORIES, PEAK_BLOCK, PEAKS, SIGNALS, Signal, close_block
from detectors.stages.preprocess.flatline import Motion

# This share of the series' smallest change is added to a threshold: a count of 2 is no anomaly where 1 is usual.
RESOLUTION_SHARE = 0.7
DETAIL = 4.0  # multiplies a ratio that matters around 1, as the network reads log(1 + feature)
TINY = 1e-200  # added to a divisor
LOCAL_SPAN = 30.0  # points, of the mean that a jump is measured from
FAST_SPAN, SLOW_SPAN, HABIT_SPAN = 3.0, 16.0, 2000.0  # points, of the means of the weighted vote
MOST_SCORE = 5.0  # that those means take in
NEAR_SCORE = 0.7  # from which a point counts towards the series' habit of scoring high
MOST_SPREADS = 30.0  # that the other means take in
HELD_POINTS = 100.0  # at a five-minute step: a longer run joins the peaks
NEWS_POINTS = 300  # before which most scores are records
LONE_SCORE = 0.35  # a point that follows a lower score is a lone one
HEAVY_TAIL = 0.65  # a tail weight from which a lone point is a record only by the longest memory
MATURE_POINTS, MATURE_DAYS = 4000.0, 7.0  # beyond which a series' age tells nothing more


FEATURES = record(
    ranked=("f4", STRONGEST),  # the highest members' scores
    sudden="f4",  # the highest of those that watch for a change
    lasting="f4",  # for a mean of the residuals
    level="f4",  # for the value itself
    shortfall="f4",
    reach="f4",  # the residual against the band
    burst="f4",
    sizes=("f4", SIGNALS),  # in spreads, and positive on the residual's side
    novelty=("f4", (SIGNALS, MEMORIES)),  # against the signal's peaks
    of_range="f4",  # the deviation against the series' range
    of_expected="f4",
    of_resolution="f4",
    of_precedent="f4",
    of_excursion="f4",  # against the largest of the last few points
    severity="f4",
    last_score="f4",
    fast_score="f4",
    slow_score="f4",
    habit="f4",
    roughness="f4",  # the recent surprises' size, in spreads
    run="f4",
    low="f4",
    noisiness="f4",
    swing="f4",  # the value's spread against the residual's
    tail_weight="f4",
    sparsity="f4",
    points="f4",
    days="f4",
    speed="f4",
    trained="f4",
)
FEATURE_COUNT = FEATURES.itemsize // 4
FEATURE_STATE = record(
    points="i8",
    local_mean="f8",
    roughness="f8",
    last_score="f8",
    fast_score="f8",
    slow_score="f8",
    habit="f8",
    signals=PEAKS,
)
_NEW_STATE = new_records(FEATURE_STATE)


@kernel
def compute_features(
    params: Records,
    slots: Records,
    counts: NDArray[np.uint8],
    feature_states: Records,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    views: Values,
    scores: Values,
    bands: Records,
    tallies: Records,
    features: Records,
) -> None:
    """Tally each point's members, and describe it. A point whose `points` feature stays 0 has no features."""
    scratch, signals = np.zeros(scores.shape[1]), np.zeros(SIGNALS)
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(params, soon)
        prefetch(slots, soon)
        prefetch(feature_states, soon)

        row, sample, point, tally, own = rows[i], preprocessed[i], expected[i], tallies[i], features[i]
        if sample.restart:
            reset(feature_states, row, _NEW_STATE)
        if sample.status > Status.WARMING or not point.unit:
            continue
        state, deviation = feature_states[row], sample.value - point.trend - point.seasonal
        tally.coarseness = (
            RESOLUTION_SHARE * point.resolution / max(abs(deviation), point.resolution / MOST_SPREADS, TINY)
        )
        combine(params[row], slots[row, : counts[row]], scores[i], 1.0, scratch, tally)
        tally.unraised = tally.combined
        if sample.motion == Motion.MOVING:
            score = tally.combined * bands[i].strictness if sample.status == Status.SCORED else 0.0
            _read_signals(state, point, views[i], score, signals)
            _describe_members(slots[row, : counts[row]], scores[i], tally, bands[i].strictness, own)
            _describe_signals(state, point, signals, own)
            _describe_context(state, sample, point, bands[i], deviation, own)
            own.burst, own.trained = abs(views[i, View.LOCAL_SURPRISE.value]), params[row].trained
            tally.new = tally.combined >= 1 and _is_record(state, own)
            _learn(state, point, signals)


@inline
def _read_signals(state: Record, point: Record, views: Values, score: float, signals: Values) -> None:
    if point.fresh:
        state.local_mean = 0.0
    signals[Signal.RESIDUAL.value] = views[View.RESIDUAL.value]
    signals[Signal.MEAN.value] = views[View.RESIDUAL_MEAN.value]
    signals[Signal.DRIFT.value] = views[View.DRIFT.value]
    signals[Signal.SURPRISE.value] = views[View.SURPRISE.value]
    signals[Signal.JUMP.value] = views[View.RESIDUAL.value] - state.local_mean
    signals[Signal.DEPARTURE.value] = point.departure
    signals[Signal.DEVIATION.value] = point.residual * point.scale
    signals[Signal.VALUE.value] = views[View.VALUE.value]
    signals[Signal.VALUE_MEAN.value] = views[View.VALUE_MEAN.value]
    signals[Signal.SCORE.value] = score


@inline
def _describe_members(slots: Records, scores: Values, tally: Record, strictness: float, own: Record) -> None:
    """As they would score with default settings, so that the settings act on the learned vote as on any other."""
    sudden = lasting = level = shortfall = 0.0
    for number in range(len(slots)):
        slot, score = slots[number], abs(scores[number])
        if slot.first == View.SHORTFALL:
            shortfall = score
        elif slot.sudden:
            sudden = max(sudden, score)
        elif slot.first <= View.VALUE_MEAN:
            level = max(level, score)
        elif slot.lasting or slot.kernel == Kernel.FORECAST:
            lasting = max(lasting, score)
    factor = DETAIL * strictness
    own.sudden, own.lasting, own.level, own.shortfall = (
        factor * sudden,
        factor * lasting,
        factor * level,
        factor * shortfall,
    )
    for rank in range(STRONGEST):
        own.ranked[rank] = factor * tally.ranked[rank]


@inline
def _describe_signals(state: Record, point: Record, signals: Values, own: Record) -> None:
    direction, peaks = -1.0 if point.residual < 0 else 1.0, state.signals
    per_spread, per_anchor_spread = direction / (point.spread + TINY), direction / (point.anchor_spread + TINY)
    for signal in range(SIGNALS):
        size, side = DETAIL * abs(signals[signal]), 2 * signal + (signals[signal] < 0)
        own.sizes[signal] = signals[signal] * (per_spread if signal < Signal.VALUE else per_anchor_spread)
        for memory in range(MEMORIES):
            own.novelty[signal, memory] = size / (peaks.peaks[side, memory] + TINY)
    own.sizes[Signal.SCORE.value] = DETAIL * signals[Signal.SCORE.value]
    size, side = abs(signals[Signal.DEVIATION.value]), 2 * Signal.DEVIATION.value + (direction < 0)
    values = 2 * Signal.VALUE.value
    extent = peaks.peaks[values, MEMORIES - 1] + peaks.peaks[values + 1, MEMORIES - 1]
    own.of_range = DETAIL * DETAIL * size / (extent * point.anchor_scale + TINY)
    own.of_excursion = DETAIL * size / (max(size, peaks.block[side], peaks.last_block[side], peaks.held[side]) + TINY)
    own.roughness, own.swing = state.roughness * abs(per_spread), point.anchor_spread * abs(per_spread)


@inline
def _describe_context(
    state: Record, sample: Record, point: Record, band: Record, deviation: float, own: Record
) -> None:
    size, low = abs(point.residual), point.residual < 0
    own.reach = DETAIL * size * band.strictness / (point.noisiness * (band.below if low else band.above))
    own.of_expected = DETAIL * abs(deviation) / (point.trend + point.seasonal + TINY) if point.lowest >= 0 else 0.0
    own.of_resolution = min(abs(deviation) / (point.resolution + TINY), MOST_SPREADS) if size else 0.0
    own.of_precedent = DETAIL * size / max(point.precedent, point.spread + TINY) if point.precedent else 0.0
    own.severity, own.last_score = DETAIL * point.severity, DETAIL * state.last_score
    own.fast_score, own.slow_score = DETAIL * state.fast_score, DETAIL * state.slow_score
    own.habit, own.run, own.low = state.habit * HABIT_SPAN / DETAIL, point.run, low
    own.noisiness, own.tail_weight, own.sparsity = (
        point.noisiness * point.scale / point.level_scale,
        band.tail_weight,
        sample.sparsity,
    )
    own.points = min(state.points + 1, MATURE_POINTS) / PEAK_BLOCK
    own.days, own.speed = DETAIL * min(state.points * sample.step / DAY, MATURE_DAYS), DETAIL * point.span_scale


@inline
def _is_record(state: Record, own: Record) -> bool:
    memory = MEMORIES - (1 if state.last_score < LONE_SCORE and own.tail_weight > HEAVY_TAIL else 2)
    return state.points > NEWS_POINTS and own.novelty[Signal.SCORE.value, memory] > DETAIL


@inline
def _learn(state: Record, point: Record, signals: Values) -> None:
    state.points += 1
    score, most = min(signals[Signal.SCORE.value], MOST_SCORE), MOST_SPREADS * point.spread
    state.local_mean += min(max(signals[Signal.JUMP.value], -most), most) / LOCAL_SPAN
    state.roughness += (min(abs(signals[Signal.SURPRISE.value]), most) - state.roughness) / min(state.points, SLOW_SPAN)
    state.habit += ((score > NEAR_SCORE >= state.last_score) - state.habit) / HABIT_SPAN
    state.last_score = score
    state.fast_score += (score - state.fast_score) / FAST_SPAN
    state.slow_score += (score - state.slow_score) / SLOW_SPAN
    for signal in range(SIGNALS):
        side = 2 * signal + (signals[signal] < 0)
        state.signals.block[side] = max(state.signals.block[side], abs(signals[signal]))
    if state.points % PEAK_BLOCK == 0:
        close_block(state.signals, 0 < point.run < min(HELD_POINTS * point.span_scale, state.points / DETAIL))
