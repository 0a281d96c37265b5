"""Naming, in the log, the series whose timestamps are wrong. The metrics can only count their points."""

import logging
import time
from collections.abc import Sequence

import numpy as np

from detectors.core.verdicts import Status, Verdicts

QUIET_SECONDS = 60  # between two warnings of one kind
NAMED = 3  # series in a warning

log = logging.getLogger(__name__)
_quiet_until: dict[str, float] = {}


def warn_of_wrong_times(verdicts: Verdicts, names: Sequence[str]) -> None:
    if verdicts.status.max(initial=0) < Status.LATE and not verdicts.rewound.any():
        return
    for concerned, warning in [
        (verdicts.rewound, "A clock was ahead and has been corrected, so time starts again for %s"),
        (verdicts.status == Status.LATE, "Skipping points that came after later ones, of %s. Check clocks and `hold`"),
        (verdicts.status == Status.FUTURE, "Skipping points that are far ahead of their series, of %s"),
    ]:
        if concerned.any() and time.monotonic() >= _quiet_until.get(warning, 0):
            _quiet_until[warning] = time.monotonic() + QUIET_SECONDS
            rows = np.unique(verdicts.rows[concerned]).tolist()
            more = f" and {len(rows) - NAMED:,} more" if rows[NAMED:] else ""
            log.warning(warning, ", ".join(repr(names[row]) for row in rows[:NAMED]) + more)
