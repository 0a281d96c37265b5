"""Naming the series whose points are skipped, in the log and for the console. The metrics can only count points."""

import logging
import time
from collections.abc import Sequence

import numpy as np

from detectors.core.durations import HOUR
from detectors.core.verdicts import Status, Verdicts
from stream_app.clock import now

QUIET_SECONDS = 60  # between two warnings of one kind
NAMED = 3  # series in a warning
LISTED = 50  # series for each reason
LISTED_FOR = HOUR  # after a series' last skipped point

log = logging.getLogger(__name__)
_quiet_until: dict[str, float] = {}
# By reason and series, the points and when the last was. The latest series come last.
_skipped: dict[Status, dict[str, tuple[int, int]]] = {
    status: {} for status in (Status.MISSING, Status.REPEATED, Status.LATE, Status.FUTURE)
}


def note_skipped(verdicts: Verdicts, names: Sequence[str]) -> None:
    if verdicts.status.max(initial=0) > Status.WARMING or verdicts.rewound.any():
        _list(verdicts, names)
        _warn(verdicts, names)


def skipped_lately() -> list[tuple[str, str, int, int]]:
    """Each series with its reason, the points since it was listed, and when the last was."""
    return [
        (series, status.name.lower(), points, last)
        for status, listed in _skipped.items()
        for series, (points, last) in listed.copy().items()
        if last > now() - LISTED_FOR
    ]


def _list(verdicts: Verdicts, names: Sequence[str]) -> None:
    clock = now()
    for status, listed in _skipped.items():
        if (concerned := verdicts.status == status).any():
            rows, counts = np.unique(verdicts.rows[concerned], return_counts=True)
            most = np.argsort(counts, kind="stable")[-LISTED:]
            for row, points in zip(rows[most].tolist(), counts[most].tolist(), strict=True):
                listed[names[row]] = listed.pop(names[row], (0, 0))[0] + points, clock
            for series in list(listed)[:-LISTED]:
                del listed[series]


def _warn(verdicts: Verdicts, names: Sequence[str]) -> None:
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
