"""What the vote is fitted on: bags of points that should or should not hold an alert, and single points to rank.

An incident needs one alert, and a false alert costs the same however many points it has. So a label belongs to a bag
of points, and is met by the highest score in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from detectors.core.points import Flags, Values
from detectors.core.rules import Policy
from detectors.core.verdicts import Status
from detectors.model import Model
from detectors.stages.decision.network import MOST_FACTOR, as_inputs
from detectors.state.store import SeriesState
from training.evaluation.breakdown import runs
from training.evaluation.labelled import Labelled
from training.fitting import traces

BAG = 6  # points: those of a stretch that the weighted vote scores highest
NORMAL_POINTS = 48  # in a stretch that would make one false alert
EVENT_POINTS = 60  # in which an event should be caught
LATE_POINTS = 2  # after an event, in which an alert still catches it
ECHO_POINTS = 12  # after an event, in which its incident is still open
SURE_SCORE = 0.75  # every normal stretch that reaches this is kept, and a falling share of the others
HARDNESS = 4  # the power of a normal point's score by which it is drawn
RANKED_POINTS = 60  # anomalous ones per square root of a series' events, and four times as many normal ones
LEAST_SCORE = 0.01


class Replayed(NamedTuple):
    """A row per point."""

    inputs: NDArray[np.floating]
    scores: Values  # of the weighted vote, or 0 for a point that was not scored
    checked: Flags  # a check has flagged it, whatever the vote says
    new: Flags  # so has the weighted vote, and the learned one can only rank it
    labels: Flags


@dataclass(frozen=True)
class Examples:
    """A point is its inputs and, last, the log of its weighted vote."""

    bags: NDArray[np.float32]  # bag, point, number
    anomalous: Flags  # by bag
    bag_weights: Values
    points: NDArray[np.float32]  # point, number
    labels: Flags  # by point
    point_weights: Values
    first: Flags  # the point is the first of its series

    @classmethod
    def join(cls, parts: Iterable["Examples"], weight: float = 1.0) -> "Examples":
        """Scaled so that the anomalous bags weigh `weight` in all, and so do the anomalous points."""
        joined = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        for weights, anomalous in (joined.bag_weights, joined.anomalous), (joined.point_weights, joined.labels):
            weights *= weight / weights[anomalous].sum()
        return joined


def replayed(data: Labelled, model: Model | None) -> Replayed:
    """The points after the history or, with no model, all of them."""
    state, series = (
        SeriesState.of_one(model, Policy(vote="weighted"), data.series.name),
        data.live if model else data.series,
    )
    parts = []
    for trace in traces(state, series):
        scored = trace.preprocessed["status"] == Status.SCORED
        scores, checked, new = trace.tallies["unraised"], trace.tallies["check"] >= 1, trace.tallies["new"]
        parts.append((as_inputs(trace.features), scores * scored, checked & scored, new & scored))
    inputs, scores, checked, new = map(np.concatenate, zip(*parts, strict=True))
    return Replayed(inputs, scores, checked, new, data.labels[len(data.labels) - len(series) :])


def examples_of(points: Replayed, random: Generator) -> Examples:
    starts, stops = runs(points.labels)
    after_event = maximum_filter1d(points.labels, ECHO_POINTS + 1, origin=ECHO_POINTS // 2, mode="constant")
    told = points.checked | points.new
    after_told = maximum_filter1d(told, ECHO_POINTS + 1, origin=ECHO_POINTS // 2, mode="constant")
    normal = np.where(after_event | after_told, 0, points.scores)
    spans = [
        np.arange(start, min(stop + LATE_POINTS, start + EVENT_POINTS, len(normal)))
        for start, stop in zip(starts, stops, strict=True)
    ]
    events = [
        np.resize(span[np.argsort(-points.scores[span])], BAG)
        for span in spans
        if not told[span].any() and points.scores[span].max() * MOST_FACTOR > 1
    ]
    stretches = np.pad(normal, (0, -len(normal) % NORMAL_POINTS)).reshape(-1, NORMAL_POINTS)
    shares = np.minimum(stretches.max(axis=1) / SURE_SCORE, 1) ** HARDNESS
    kept = np.flatnonzero(random.random(len(shares)) < shares)
    ranked = np.argsort(-stretches[kept], axis=1)[:, :BAG]
    ranked = np.where(np.take_along_axis(stretches[kept], ranked, 1) > 0, ranked, ranked[:, :1])
    bags = np.vstack([np.reshape(events, (-1, BAG)).astype(int), kept[:, None] * NORMAL_POINTS + ranked])

    # A series with many events counts for more, but not in proportion.
    weight = 1 / np.sqrt(max(1, len(starts)))
    places, point_weights = _sample_points(points, int(RANKED_POINTS / weight), random)
    return Examples(
        _rows(points, bags),
        np.arange(len(bags)) < len(events),
        weight * np.append(np.ones(len(events)), 1 / shares[kept]),
        _rows(points, places),
        points.labels[places],
        point_weights,
        np.arange(len(places)) == 0,
    )


def _sample_points(points: Replayed, count: int, random: Generator) -> tuple[NDArray[np.int64], Values]:
    """Some points, and the share of the anomalous ones that each stands for. High normal ones are drawn more often."""
    usable = (points.scores > 0) & ~points.checked
    anomalous, normal = np.flatnonzero(usable & points.labels), np.flatnonzero(usable & ~points.labels)
    if not len(anomalous) or not len(normal):
        return np.zeros(0, np.int64), np.zeros(0)
    ranked = normal[np.argsort(-points.scores[normal])]
    odds = 1 / (np.arange(len(ranked)) + len(anomalous))
    drawn = random.choice(len(ranked), 4 * count, p=odds / odds.sum())
    weights = np.append(np.full(count, 1 / count), odds.sum() / odds[drawn] / len(drawn) / len(anomalous))
    return np.append(random.choice(anomalous, count), ranked[drawn]), weights


def _rows(points: Replayed, places: NDArray[np.int64]) -> NDArray[np.float32]:
    logs = np.log(np.maximum(points.scores[places], LEAST_SCORE))
    return np.concatenate([points.inputs[places], logs[..., None]], axis=-1, dtype=np.float32)
