"""What the page knows of a series before its points are unpacked."""

from typing import Any

import numpy as np

from detectors.verdicts import Status
from training.breakdown import Outcome

SPARKLINE_BINS = 40
SPARKLINE_LEVELS = 20


def summarise(outcome: Outcome) -> dict[str, Any]:
    verdicts = outcome.verdicts
    statuses = np.bincount(verdicts.status, minlength=len(Status))
    return {
        "name": outcome.series.name,
        "points": len(verdicts),
        "unscored": {status.name.lower(): int(statuses[status]) for status in Status if status and statuses[status]},
        "incidents": len(np.unique(verdicts.incident[verdicts.alert])),
        "peak": float(verdicts.score.max()),
        "sparkline": _sparkline(outcome),
        "model": outcome.model and outcome.model.describe(),
    }


def _sparkline(outcome: Outcome) -> list[list[int]]:
    """For each stretch of the series: its lowest and highest level, and whether it had an alert."""
    finite = np.isfinite(outcome.verdicts.value)
    values, alert = outcome.verdicts.value[finite] / 2, outcome.verdicts.alert[finite]  # halved, so ranges are finite
    if not len(values):
        return []
    levels = np.rint((values - values.min()) / (np.ptp(values) or 1) * SPARKLINE_LEVELS).astype(int)
    starts = np.unique(np.arange(SPARKLINE_BINS) * len(values) // SPARKLINE_BINS)
    stretches = (
        np.minimum.reduceat(levels, starts),
        np.maximum.reduceat(levels, starts),
        np.maximum.reduceat(alert, starts),
    )
    return np.column_stack(stretches).tolist()
