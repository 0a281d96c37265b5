"""What the page knows of a series before its points are unpacked."""

from typing import Any

import numpy as np

from detectors.core.verdicts import Status
from training.evaluation.breakdown import Breakdown
from training.evaluation.metrics import Judgement, judge
from training.report.columns import usual_step
from training.report.thinning import sparkline


def judged(breakdown: Breakdown) -> Judgement:
    """As the evaluation does it. With no labels, nothing is missed or false."""
    labels, alert = breakdown.series.labels, breakdown.verdicts.alert
    return judge(alert[:0], alert[:0]) if labels is None else judge(np.asarray(labels, bool), alert)


def summarise(breakdown: Breakdown, judgement: Judgement) -> dict[str, Any]:
    verdicts, times = breakdown.verdicts, breakdown.series.times
    statuses = np.bincount(verdicts.status, minlength=len(Status))
    return {
        "name": breakdown.series.name,
        "points": len(verdicts),
        "unscored": {status.name.lower(): int(statuses[status]) for status in Status if status and statuses[status]},
        "incidents": len(np.unique(verdicts.incident[verdicts.alert])),
        "rate": bool(verdicts.rate.any()),
        "peak": float(verdicts.score.max()),
        "step": usual_step(times),
        "missed": np.column_stack([times[judgement.starts], times[judgement.stops - 1]])[~judgement.caught].tolist(),
        "falseAlerts": times[judgement.false_alerts].tolist(),
        "sparkline": sparkline(verdicts.value, verdicts.anomaly),
        "model": breakdown.model and breakdown.model.describe(),
    }
