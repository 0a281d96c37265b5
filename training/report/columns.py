"""A series' points, incidents and labels, packed small. The page unpacks a series only when it is looked at."""

import base64
import zlib
from typing import Any

import msgspec
import numpy as np

from detectors.core.durations import MINUTE
from detectors.core.points import Flags, Times, Values
from detectors.core.verdicts import NO_INCIDENT, Kind, Status, Verdicts
from training.evaluation.breakdown import Breakdown, runs
from training.evaluation.metrics import Judgement
from training.report.thinning import Indexes

COLUMNS = ("time", "value", "expected", "lower", "upper", "trend", "seasonal", "score", "votes", "anomaly")
# Derived columns are only drawn, so they are rounded to this share of the band or of the threshold.
RESOLUTION = 1 / 512
# Higher levels take several times as long and save a tenth.
ZLIB_LEVEL = 2


def packed_series(breakdown: Breakdown, shown: Indexes, judgement: Judgement) -> str:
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
        "anomaly": verdicts.anomaly,
    }
    planes = np.array([columns[name] for name in COLUMNS], "<f8").view(np.uint8).reshape(len(COLUMNS), -1, 8)
    times, (starts, stops) = breakdown.series.times, runs(breakdown.verdicts.status == Status.MUTED)
    details = {
        "step": usual_step(times) * len(times) / len(shown),
        "members": [{"name": name, "votes": int(yes.sum())} for name, yes in votes.items()],
        "incidents": _incidents(breakdown.verdicts, votes, judgement),
        "labels": _labels(times, judgement),
        "mutes": [
            {"start": int(start), "end": int(end)} for start, end in zip(times[starts], times[stops - 1], strict=True)
        ],
    }
    content = planes.transpose(0, 2, 1).tobytes() + msgspec.json.encode(details)
    return base64.b64encode(zlib.compress(content, ZLIB_LEVEL)).decode()


def usual_step(times: Times) -> float:
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if steps.any() else MINUTE


def _rounded(column: Values, band: Values) -> Values:
    """To multiples of a power of two, which leaves the low bytes zero."""
    with np.errstate(all="ignore"):
        quantum = np.exp2(np.floor(np.log2(band * RESOLUTION)))
        rounded = np.rint(column / quantum) * quantum
    return np.where(np.isfinite(rounded), rounded, column)


def _incidents(verdicts: Verdicts, votes: dict[str, Flags], judgement: Judgement) -> list[dict[str, Any]]:
    """Each from its first point to its last anomalous one, with the verdict on the point that was furthest off."""
    rows = np.flatnonzero((verdicts.incident != NO_INCIDENT) & (verdicts.anomaly | verdicts.alert))
    if not len(rows):
        return []
    catches, false = (np.isin(np.arange(len(verdicts)), each) for each in (judgement.catches, judgement.false_alerts))
    distance = np.nan_to_num(np.abs(verdicts.value / 2 - verdicts.expected / 2))  # halved, so that it is finite
    incidents = []
    for own in np.split(rows, np.flatnonzero(np.diff(verdicts.incident[rows])) + 1):
        worst = own[distance[own].argmax()]
        incidents.append(
            {
                "start": int(verdicts.times[own[0]]),
                "end": int(verdicts.times[own[-1]]),
                "kind": Kind(verdicts.kind[own[0]]).name.lower(),
                "worst": int(verdicts.times[worst]),
                "score": float(verdicts.score[worst]),
                "value": float(verdicts.value[worst]),
                "expected": float(verdicts.expected[worst]),
                "voters": [name for name, yes in votes.items() if yes[worst]],
                "catches": bool(catches[own].any()),
                "falseAlerts": int(false[own].sum()),
            }
        )
    return incidents


def _labels(times: Times, judgement: Judgement) -> list[dict[str, int]]:
    columns = times[judgement.starts].tolist(), times[judgement.stops - 1].tolist(), judgement.caught.tolist()
    return [{"start": start, "end": end, "caught": caught} for start, end, caught in zip(*columns, strict=True)]
