"""The figures that a detector earns on labelled series. Only the rows after a series' history are judged."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from detectors.core.points import Flags, Values
from training.evaluation.breakdown import runs
from training.evaluation.labelled import Labelled
from training.evaluation.metrics import EventCounts, count_events

FALSE_ALERT_COST = 0.11  # in NAB's standard profile, where a missed window costs 1


@dataclass(frozen=True)
class Answer:
    """A detector's score and alert for each live row of a series."""

    data: Labelled
    score: Values
    alert: Flags


def figures(answers: Iterable[Answer]) -> dict[str, float]:
    """NAB's standard score (which means something only where labels are NAB's windows), event F1 and mean AUC-PR."""
    counts, precisions, earned, windows = EventCounts(), [], 0.0, 0
    for answer in answers:
        data = answer.data
        alert = np.append(np.zeros(data.split, bool), answer.alert)
        counts += count_events(data.labels, alert, data.series.times, data.split)
        if data.labels[data.split :].any():
            precisions.append(average_precision_score(data.labels[data.split :], answer.score))
        earned += _nab_points(data, alert)
        windows += int((runs(data.labels)[1] > data.split).sum())
    return {
        "nab": 50 * (earned + windows) / windows,
        "event_f1": counts.f1,
        "auc_pr": float(np.mean(precisions)),
        "caught": counts.caught,
        "events": counts.events,
        "false_alerts": counts.false_alerts,
    }


def _nab_points(data: Labelled, alert: Flags) -> float:
    """A window's first alert earns more the earlier it is. An alert outside costs less just after a window."""
    alerts, (starts, stops) = np.flatnonzero(alert), runs(data.labels)
    first = np.append(alerts, len(alert))[np.searchsorted(alerts, starts)]
    earned = np.where(first < stops, _sigmoid((first - stops) / (stops - starts)) / _sigmoid(np.array(-1.0)), -1)

    false = alerts[~data.labels[alerts]]
    previous = np.searchsorted(stops, false, side="right")
    ends, widths = np.append(-np.inf, stops - 1), np.append(1, np.maximum(stops - starts - 1, 1))
    costs = _sigmoid((false - ends[previous]) / widths[previous])
    return float(earned[stops > data.split].sum() + FALSE_ALERT_COST * costs.sum())


def _sigmoid(position: Values) -> Values:
    return np.where(position > 3, -1, -np.tanh(2.5 * position))
