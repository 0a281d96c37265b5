"""A series' points, incidents and labels, packed small. The page unpacks a series only when it is looked at."""

import base64
import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import MINUTE
from detectors.core.points import Flags, Times, Values
from detectors.core.verdicts import NO_INCIDENT, Kind
from training.evaluation.breakdown import Breakdown, runs

COLUMNS = ("time", "value", "expected", "lower", "upper", "trend", "seasonal", "score", "votes")
# Derived columns are only drawn, so they are rounded to this share of the band or of the threshold.
RESOLUTION = 1 / 512
# Higher levels take several times as long and save a tenth.
ZLIB_LEVEL = 2

Indexes = NDArray[np.intp]


def points_to_show(breakdown: Breakdown, allowance: int) -> Indexes:
    """All of them if they are few enough. Else from each stretch its lowest, its highest and its most anomalous."""
    verdicts = breakdown.verdicts
    if len(verdicts) <= allowance:
        return np.arange(len(verdicts))
    width = -(-3 * len(verdicts) // allowance)
    starts = np.arange(0, len(verdicts), width)

    def highest(column: Values) -> Indexes:
        padded = np.full(len(starts) * width, -np.inf)
        np.copyto(padded[: len(column)], column, where=~np.isnan(column))
        return starts + padded.reshape(-1, width).argmax(axis=1)

    return np.unique(np.concatenate([highest(column) for column in (verdicts.value, -verdicts.value, verdicts.score)]))


def packed_series(breakdown: Breakdown, shown: Indexes) -> str:
    """Base64 of zlib of the columns and then JSON. Columns are float64, byte-shuffled to compress well."""
    verdicts, votes = breakdown.explained()[shown], breakdown.verdicts.votes_by_member()
    assert verdicts.trend is not None and verdicts.seasonal is not None
    band = verdicts.upper - verdicts.lower
    columns = {
        "time": np.diff(verdicts.times, prepend=0),
        "value": verdicts.value,
        "expected": _rounded(verdicts.expected, band),
        "lower": _rounded(verdicts.lower, band),
        "upper": _rounded(verdicts.upper, band),
        "trend": _rounded(verdicts.trend, band),
        "seasonal": _rounded(verdicts.seasonal, band),
        "score": np.floor(verdicts.score / RESOLUTION) * RESOLUTION,
        "votes": sum(yes[shown] * 2.0**slot for slot, yes in enumerate(votes.values())),
    }
    planes = np.array([columns[name] for name in COLUMNS], "<f8").view(np.uint8).reshape(len(COLUMNS), -1, 8)
    details = {
        "step": _usual_step(breakdown.series.times) * len(breakdown.series) / len(shown),
        "members": [{"name": name, "votes": int(yes.sum())} for name, yes in votes.items()],
        "incidents": _incidents(breakdown, votes),
        "labels": _labelled_ranges(breakdown),
    }
    content = planes.transpose(0, 2, 1).tobytes() + msgspec.json.encode(details)
    return base64.b64encode(zlib.compress(content, ZLIB_LEVEL)).decode()


def _usual_step(times: Times) -> float:
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if steps.any() else MINUTE


def _rounded(column: Values, band: Values) -> Values:
    """To multiples of a power of two, which leaves the low bytes zero."""
    with np.errstate(all="ignore"):
        quantum = np.exp2(np.floor(np.log2(band * RESOLUTION)))
        rounded = np.rint(column / quantum) * quantum
    return np.where(np.isfinite(rounded), rounded, column)


def _incidents(breakdown: Breakdown, votes: dict[str, Flags]) -> list[dict[str, Any]]:
    """Each from its first point to its last anomalous one, with what the event that opened it said."""
    rows = np.flatnonzero((breakdown.verdicts.incident != NO_INCIDENT) & breakdown.verdicts.anomaly)
    if not len(rows):
        return []
    verdicts, labels = breakdown.verdicts, breakdown.series.labels
    incidents = []
    for own in np.split(rows, np.flatnonzero(np.diff(verdicts.incident[rows])) + 1):
        first = own[0]
        incidents.append(
            {
                "start": int(verdicts.times[first]),
                "end": int(verdicts.times[own[-1]]),
                "kind": Kind(verdicts.kind[first]).name.lower(),
                "score": float(verdicts.score[own].max()),
                "value": float(verdicts.value[first]),
                "expected": float(verdicts.expected[first]),
                "voters": [name for name, yes in votes.items() if yes[first]],
                "labelled": labels is not None and bool(labels[own].any()),
            }
        )
    return incidents


def _labelled_ranges(breakdown: Breakdown) -> list[dict[str, int]]:
    series = breakdown.series
    if series.labels is None:
        return []
    starts, stops = runs(series.labels)
    firsts, lasts = series.times[starts].tolist(), series.times[stops - 1].tolist()
    return [{"start": first, "end": last} for first, last in zip(firsts, lasts, strict=True)]
