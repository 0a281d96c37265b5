"""The stages, in order. A batch of points passes through each in turn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detectors.answers.lessons import ADVICE, Lessons
from detectors.core.calendars import Clock, read_clock
from detectors.core.durations import SECOND
from detectors.core.holidays import on_holidays
from detectors.core.points import NEVER, Declarations, Flags, Rows, Times, Values
from detectors.core.records import Records, take
from detectors.core.verdicts import COLUMNS, Status, Verdicts
from detectors.members import View
from detectors.neural import LENGTH
from detectors.stages.baseline.stage import EXPECTED, forecast_baseline
from detectors.stages.calibration.stage import BAND_WIDTHS, calibrate
from detectors.stages.decision.classify import DECISION
from detectors.stages.decision.combine import TALLY
from detectors.stages.decision.features import FEATURES, compute_features
from detectors.stages.decision.network import learned_factors
from detectors.stages.decision.stage import vote
from detectors.stages.incidents import track_incidents
from detectors.stages.preprocess.stage import PREPROCESSED, preprocess
from detectors.stages.scoring.stage import score_members
from detectors.stages.scoring.windows import critical_values, read_windows
from detectors.stages.views import compute_views
from detectors.state.store import SeriesState

_DECIDED_COLUMNS = [name for name in COLUMNS if name in (DECISION.names or ())]
_NO_ADVICE = np.zeros(0, ADVICE)


class Batch(NamedTuple):
    """Points of any mix of series, as columns."""

    rows: Rows
    times: Times
    values: Values
    declared: Declarations
    received: Times  # when the point reached the stream, or NEVER
    muted: Flags

    @classmethod
    def of(
        cls,
        rows: Rows,
        times: Times,
        values: Values,
        declared: Declarations | None = None,
        received: Times | None = None,
        muted: Flags | None = None,
    ) -> "Batch":
        """Copies, so that the kernels see one type of array and are compiled once."""
        return cls(
            np.array(rows, np.int32),
            np.array(times, np.int64),
            np.array(values, float),
            np.zeros(len(rows), np.uint8) if declared is None else np.array(declared, np.uint8),
            np.full(len(rows), NEVER) if received is None else np.array(received, np.int64),
            np.zeros(len(rows), bool) if muted is None else np.array(muted, bool),
        )

    def part(self, which: slice | Flags) -> "Batch":
        return Batch(*(column[which] for column in self))  # type: ignore[arg-type]


@dataclass(slots=True)
class Trace:
    """What each stage made of each point."""

    preprocessed: Records
    expected: Records
    views: Values
    member_scores: Values  # calibrated, a column per slot
    tallies: Records
    features: Records
    decisions: Records

    def verdicts(self, state: SeriesState, rows: Rows, times: Times, explain: bool = False) -> Verdicts:
        sources = take(state.sources, rows)
        verdicts = Verdicts(
            rows=rows,
            times=times,
            status=self.preprocessed["status"],
            rewound=self.preprocessed["rewound"],
            rate=self.preprocessed["rate"],
            value=self.preprocessed["reported"],
            trained=sources["trained"],
            version=sources["version"],
            ensemble=sources["ensemble"],
            ensembles=list(state.shared.ensembles),
            **{name: self.decisions[name] for name in _DECIDED_COLUMNS},
        )
        if explain:
            scored = verdicts.status == Status.SCORED
            verdicts.member_scores = np.abs(self.member_scores)
            verdicts.member_scores[~scored] = 0.0
            seconds = np.where(self.preprocessed["rising"], self.preprocessed["gap"] / SECOND, 1.0)
            verdicts.trend = np.where(scored, self.preprocessed["previous"] + self.expected["trend"] * seconds, np.nan)
            verdicts.seasonal = np.where(scored, self.expected["seasonal"] * seconds, np.nan)
        return verdicts


def run_pipeline(state: SeriesState, batch: Batch, lessons: Lessons | None = None) -> Trace:
    rows, times = batch.rows, batch.times
    size, numbers = len(rows), state.shared.pool.numbers
    preprocessed, expected, decisions = np.zeros(size, PREPROCESSED), np.zeros(size, EXPECTED), np.zeros(size, DECISION)
    views, scores = np.zeros((size, len(View))), np.zeros((size, state.slots.shape[1]))
    bands, tallies, features = np.zeros(size, BAND_WIDTHS), np.zeros(size, TALLY), np.zeros(size, FEATURES)
    wall, calendar = _read_clocks(state, rows, times)
    ensembles = state.slots, state.counts

    preprocess(state.timelines, state.named, *batch, preprocessed)
    forecast_baseline(
        state.baselines,
        numbers,
        state.baseline_states,
        state.hourly_extremes,
        rows,
        times,
        wall,
        calendar,
        _find_holidays(state, rows, times),
        preprocessed,
        expected,
    )
    compute_views(state.view_states, rows, preprocessed, expected, views)
    score_members(*ensembles, numbers, state.biases, rows, preprocessed, expected, views, scores)
    if state.rings:
        _score_windows(state, rows, preprocessed, expected, views, scores)
    calibrate(
        state.params,
        *ensembles,
        state.calibrations,
        state.scales,
        state.tails,
        rows,
        preprocessed,
        expected,
        scores,
        bands,
    )
    compute_features(
        state.params,
        *ensembles,
        state.feature_states,
        rows,
        preprocessed,
        expected,
        views,
        scores,
        bands,
        tallies,
        features,
    )
    factors = learned_factors(features)
    vote(
        state.params,
        *ensembles,
        state.buckets,
        rows,
        preprocessed,
        expected,
        scores,
        bands,
        tallies,
        features,
        factors,
        decisions,
    )
    advice = lessons.advise(rows, times, preprocessed, expected, decisions) if lessons else _NO_ADVICE
    track_incidents(state.params, state.incidents, rows, times, preprocessed, expected, advice, decisions)
    return Trace(preprocessed, expected, views, scores, tallies, features, decisions)


def _score_windows(
    state: SeriesState, rows: Rows, preprocessed: Records, expected: Records, views: Values, distances: Values
) -> None:
    """The members that read a window of residuals: first the compiled ones, and then the networks."""
    windows, ready = np.empty((len(rows) if state.networks else 0, LENGTH)), np.zeros(len(rows), bool)
    stored = state.rings.refs, state.rings.rings, state.slots, state.counts, state.shared.pool.numbers
    read_windows(*stored, critical_values(), rows, preprocessed, expected, views, distances, windows, ready)
    if state.networks:
        state.networks.score(rows, ready, windows, expected["spread"], distances)


def _read_clocks(state: SeriesState, rows: Rows, times: Times) -> tuple[Times, Times]:
    """Each point's time on its series' wall clock and calendar."""
    if len(state.shared.calendars) == 1:
        return times, times
    wall, calendar, used = times.copy(), times.copy(), state.sources["calendar"][rows]
    for (zone, clock), number in list(state.shared.calendars.items())[1:]:
        chosen = used == number
        wall[chosen] = read_clock(Clock.WALL, times[chosen], zone)
        if clock:
            calendar[chosen] = read_clock(clock, times[chosen], zone)
    return wall, calendar


def _find_holidays(state: SeriesState, rows: Rows, times: Times) -> Flags:
    found = np.zeros(len(rows), bool)
    for (holidays, zone), number in list(state.shared.holidays.items())[1:]:
        chosen = state.sources["holidays"][rows] == number
        found[chosen] = on_holidays(holidays, zone, times[chosen])
    return found
