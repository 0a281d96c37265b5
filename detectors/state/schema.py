"""The arrays that hold a row per series, and the record type of each."""

from detectors.core.records import RecordType, record
from detectors.stages.baseline.envelope import HOURLY_EXTREMES
from detectors.stages.baseline.seasonality import BASELINE
from detectors.stages.baseline.stage import BASELINE_STATE
from detectors.stages.calibration.stage import CALIBRATION, SCORE_SCALE, TAILS
from detectors.stages.decision.budget import BUCKET
from detectors.stages.decision.features import FEATURE_STATE
from detectors.stages.decision.stage import PARAMS
from detectors.stages.incidents import INCIDENT
from detectors.stages.preprocess.stage import RECENT_POINTS
from detectors.stages.preprocess.timeline import TIMELINE
from detectors.stages.scoring.forecasts import BIAS
from detectors.stages.scoring.stage import SLOT
from detectors.stages.views import VIEW_STATE

SOURCE = record(
    start="i8",
    size="i8",
    version="i4",
    ensemble="i4",
    calendar="i4",
    holidays="i4",
    silent_after="i4",
    usual_gap="i8",
    trained="?",
    inherited="?",
)
"""Where a row's members come from. `start` and `size` are those of its extent of the parameter pool."""

FIXED: dict[str, RecordType] = {"sources": SOURCE, "baselines": BASELINE, "params": PARAMS, "slots": SLOT}
"""Decided by the model and the rules, and never stored."""
LEARNED: dict[str, RecordType] = {
    "timelines": TIMELINE,
    "baseline_states": BASELINE_STATE,
    "hourly_extremes": HOURLY_EXTREMES,
    "view_states": VIEW_STATE,
    "biases": BIAS,
    "calibrations": CALIBRATION,
    "scales": SCORE_SCALE,
    "tails": TAILS,
    "feature_states": FEATURE_STATE,
    "buckets": BUCKET,
}
"""Learned from points. A model brings these as its warm state, and a checkpoint holds them."""
LASTING: dict[str, RecordType] = {"recents": RECENT_POINTS, "incidents": INCIDENT}
"""Kept through a change of model. A checkpoint holds these too."""

PER_SLOT = {"slots", "scales", "tails"}
"""These have a record for each slot of a row: one per member, and then one for the band."""


def shape_of(name: str, rows: int, slots: int) -> tuple[int, ...]:
    return (rows, slots) if name in PER_SLOT else (rows,)
