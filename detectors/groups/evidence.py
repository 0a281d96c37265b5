"""What the correlator is told of each point."""

import numpy as np
from numpy.typing import ArrayLike

from detectors.core.names import Keys
from detectors.core.points import Flags
from detectors.core.records import Records, record, take
from detectors.core.verdicts import Verdicts

UNTRAINED = -1.0
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

EVIDENCE = record(
    key="u8",
    time="i8",
    value="f8",
    residual="f4",  # NaN while the series is warming up or muted
    score="f4",
    usual_gap="f4",  # of the series' model, which may be NOT_AWAITED; or UNTRAINED
    kind="u1",
    remarks="u1",
    rate="?",
    stale="?",  # it is no point, but marks the end of its series
)


def evidence_of(verdicts: Verdicts, keys: Keys, usual_gaps: ArrayLike, stale: Flags | bool = False) -> Records:
    """For the points that the engine took in, and stale markers. The arrays have an entry for each verdict."""
    evidence = np.zeros(len(verdicts), EVIDENCE)
    evidence["key"], evidence["time"], evidence["value"] = keys, verdicts.times, verdicts.value
    evidence["residual"] = np.clip(verdicts.value - verdicts.expected, -LARGEST_FLOAT32, LARGEST_FLOAT32)
    evidence["score"], evidence["usual_gap"] = np.minimum(verdicts.score, LARGEST_FLOAT32), usual_gaps
    evidence["kind"], evidence["remarks"], evidence["rate"] = verdicts.kind, verdicts.remarks, verdicts.rate
    evidence["stale"], kept = stale, verdicts.taken_in | stale
    return evidence if kept.all() else take(evidence, kept)
