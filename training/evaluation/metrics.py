"""How well the ensemble and each member agree with labels. No point is credited for its neighbour's detection."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from detectors.core.points import Flags, Times, Values
from training.evaluation.backtest import Backtest
from training.evaluation.breakdown import Breakdown, break_down, runs

ENSEMBLE = "ensemble"
# Points after a labelled event's last in which an alert still catches it, as labels end early and averages lag.
SLACK_POINTS = 5
# Opening and escalating once are news. Further alerts about one event are noise.
ALERTS_PER_EVENT = 2
# Members have no incidents of their own, so a yes counts as an alert if it follows this many points without one.
QUIET_POINTS = 10


@dataclass(frozen=True)
class EventCounts:
    """An event is a run of labelled points."""

    events: int = 0
    caught: int = 0
    false_alerts: int = 0
    delays: tuple[int, ...] = ()  # milliseconds from the start of each caught event to its first alert

    def __add__(self, other: "EventCounts") -> "EventCounts":
        return EventCounts(
            self.events + other.events,
            self.caught + other.caught,
            self.false_alerts + other.false_alerts,
            self.delays + other.delays,
        )

    @property
    def f1(self) -> float:
        return _share(2 * self.caught, self.events + self.caught + self.false_alerts)


@dataclass(frozen=True)
class Judgement:
    """Of one series' events and alerts, by their rows."""

    starts: NDArray[np.intp]  # of the events
    stops: NDArray[np.intp]
    caught: Flags  # for each event
    catches: NDArray[np.intp]  # the first alert of each event that was caught
    false_alerts: NDArray[np.intp]


def judge(labels: Flags, alert: Flags, first: int = 0) -> Judgement:
    """For one series in time order. Alerts before the row `first`, and events that start before it, are not judged."""
    alerts = np.flatnonzero(alert[first:]) + first
    starts, stops = runs(labels)
    # How many alerts come before each event's start, its end, and the end of its slack.
    before, during, in_time = (np.searchsorted(alerts, edges) for edges in (starts, stops, stops + SLACK_POINTS))
    judged, caught = starts >= first, in_time > before
    false = ~_within(len(alerts), before, in_time)
    false |= _within(len(alerts), np.minimum(before + ALERTS_PER_EVENT, during)[judged], during[judged])
    return Judgement(starts[judged], stops[judged], caught[judged], alerts[before[judged & caught]], alerts[false])


def _within(length: int, starts: NDArray[np.intp], stops: NDArray[np.intp]) -> Flags:
    return np.cumsum(np.bincount(starts, minlength=length + 1) - np.bincount(stops, minlength=length + 1))[:-1] > 0


def count_events(labels: Flags, alert: Flags, times: Times, first: int = 0) -> EventCounts:
    found = judge(labels, alert, first)
    delays = times[found.catches] - times[found.starts[found.caught]]
    return EventCounts(len(found.starts), len(found.catches), len(found.false_alerts), tuple(delays.tolist()))


@dataclass
class _Tally:
    """One detector's record over the series so far."""

    confusion: NDArray[np.int64] = field(default_factory=lambda: np.zeros(4, np.int64))
    events: EventCounts = field(default_factory=EventCounts)
    precisions: list[float] = field(default_factory=list)
    seconds: float = 0.0

    def add(self, labels: Flags, times: Times, flagged: Flags, alert: Flags, scores: Values, seconds: float) -> None:
        self.confusion += np.bincount(2 * labels + flagged, minlength=4)
        self.events += count_events(labels, alert, times)
        if labels.any():
            self.precisions.append(_average_precision(labels, scores))
        self.seconds += seconds

    def figures(self) -> dict[str, float]:
        tn, fp, fn, tp = self.confusion.tolist()
        delays = self.events.delays
        return {
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "tn": tn,
            "accuracy": _share(tp + tn, tp + fp + fn + tn),
            "precision": _share(tp, tp + fp),
            "recall": _share(tp, tp + fn),
            "f1": _share(2 * tp, 2 * tp + fp + fn),
            "events": self.events.events,
            "caught": self.events.caught,
            "false_alerts": self.events.false_alerts,
            "event_f1": self.events.f1,
            "auc_pr": float(np.mean(self.precisions)) if self.precisions else np.nan,
            "delay_seconds": float(np.median(delays)) / SECOND if delays else np.nan,
            "run_seconds": self.seconds,
        }


def evaluate(backtest: Backtest) -> pd.DataFrame:
    """A row for the ensemble, then one for each member over the series in which it votes."""
    if backtest.points.labels is None:
        raise OutvoteError("there are no labels to evaluate against: give a label column or a file of time ranges")
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for breakdown in break_down(backtest):
        labels, times, verdicts = np.asarray(breakdown.series.labels, bool), breakdown.series.times, breakdown.verdicts
        member_scores, votes = breakdown.explained().scores_by_member(), verdicts.votes_by_member()
        tallies[ENSEMBLE].add(labels, times, verdicts.anomaly, verdicts.alert, verdicts.score, _run_time(breakdown))
        for name in verdicts.ensembles[verdicts.ensemble[-1]]:  # not the online members that a model relieved
            seconds = _run_time(_alone(breakdown, name))
            tallies[name].add(labels, times, votes[name], _onsets(votes[name]), member_scores[name], seconds)
    figures = {name: tally.figures() for name, tally in tallies.items()}
    return pd.DataFrame.from_dict(figures, orient="index").rename_axis("detector")


def _alone(breakdown: Breakdown, member: str) -> Breakdown:
    """Good for timing only: the member starts cold."""
    model = breakdown.model
    members = tuple(each for each in model.members if each.name == member) if model else ()
    model = msgspec.structs.replace(model, members=members, warm_state={}) if model and members else None
    return replace(breakdown, model=model, policy=replace(breakdown.policy, members=(member,)))


def _run_time(breakdown: Breakdown) -> float:
    started = time.process_time()
    breakdown.explained()
    return time.process_time() - started


def _average_precision(labels: Flags, scores: Values) -> float:
    """The mean precision with each labelled point's score as the threshold.

    scikit-learn's answer, without the checks that would take most of the time for a thousand series.
    """
    ranked, labelled = np.sort(scores), np.sort(scores[labels])
    true, flagged = (len(each) - np.searchsorted(each, labelled) for each in (labelled, ranked))
    return float(np.mean(true / flagged))


def _onsets(votes: Flags) -> Flags:
    yes = np.flatnonzero(votes)
    onsets = np.zeros_like(votes)
    onsets[yes[np.diff(yes, prepend=-QUIET_POINTS - 1) > QUIET_POINTS]] = True
    return onsets


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
