"""Why a series sends no more, which its last verdict cannot tell."""

from enum import IntEnum

from detectors.core.names import keys_of
from detectors.core.records import Records, record, records_of
from detectors.core.timestamps import parse_iso
from outvote.console.state.problems import OVERLAP
from training.store.archive import Archive, Ending, Opening

STOP = record(key="u8", time="i8", stop="u1")
"""It holds until the series has a later point or a later stop."""


class Stop(IntEnum):
    NONE = 0
    SILENT = 1
    MUTED = 2  # and silent
    RETIRED = 3
    STALE = 4  # by a marker


_AFTER_SILENCE = {"muted": Stop.MUTED, "retired": Stop.RETIRED}


class IncidentFollower:
    def __init__(self) -> None:
        self._read: dict[str, float] = {}  # the incidents that were written last, and when

    def new_stops(self, archive: Archive) -> Records:
        """Those that the archive's incidents have told of since the last call."""
        written = dict(archive.incidents.written(max(self._read.values(), default=0) - OVERLAP))
        ids = [id for id, at in written.items() if self._read.get(id) != at]
        incidents = zip(archive.incidents.heads(ids), archive.incidents.bodies(ids), strict=True)
        told = [stop for opening, ending in incidents if opening and (stop := _stop(opening, ending))]
        self._read = written
        names, times, stops = zip(*told, strict=True) if told else ((), (), ())
        return records_of(STOP, (keys_of(names), times, stops))


def _stop(opening: Opening, ending: Ending | None) -> tuple[str, int, Stop] | None:
    series, is_silence = opening.point.series, opening.point.kind == "silent"
    if ending and (is_silence or ending.reason == "retired"):
        return series, parse_iso(ending.timestamp), _AFTER_SILENCE.get(ending.reason, Stop.NONE)
    return (series, parse_iso(opening.timestamp), Stop.SILENT) if is_silence else None
