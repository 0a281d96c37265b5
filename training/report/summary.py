"""What the page knows of a series before its points are unpacked."""

from typing import Any

import numpy as np

from detectors.core.verdicts import Status, Verdicts
from training.evaluation.breakdown import Breakdown

SPARKLINE_BINS = 40
SPARKLINE_LEVELS = 20


def summarise(breakdown: Breakdown) -> dict[str, Any]:
    verdicts = breakdown.verdicts
    statuses = np.bincount(verdicts.status, minlength=len(Status))
    return {
        "name": breakdown.series.name,
        "points": len(verdicts),
        "unscored": {status.name.lower(): int(statuses[status]) for status in Status if status and statuses[status]},
        "incidents": len(np.unique(verdicts.incident[verdicts.alert])),
        "rate": bool(verdicts.rate.any()),
        "peak": float(verdicts.score.max()),
        "sparkline": _sparkline(verdicts),
        "model": breakdown.model and breakdown.model.describe(),
    }


def _sparkline(verdicts: Verdicts) -> list[list[int]]:
    """For each stretch of the series: its lowest and highest level, and whether it had an alert."""
    finite = np.isfinite(verdicts.value)
    values, alert = verdicts.value[finite] / 2, verdicts.alert[finite]  # halved, so that ranges are finite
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
