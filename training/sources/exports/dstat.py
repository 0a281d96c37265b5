"""dstat, dool and pcp-dstat with --output. Each run appends a header of its own, which alone has the year and the zone.

"Host:","web1",,,,"User:","root"
"Cmdline:","dstat -t -l --output load.csv",,,,"Date:","01 Jun 2026 08:00:00 CEST"
"system","load avg",,
"time","1m","5m","15m"
01-06 08:00:00,0.5,0.4,0.3
"""

import re
from calendar import isleap
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

from detectors.core.errors import OutvoteError
from detectors.core.names import series_name
from detectors.core.points import Points
from training.sources.exports.base import Export, File, trimmed
from training.sources.exports.clock import Clock, offset_of
from training.sources.exports.rows import Field, Row, read_rows

_TITLE = r'^"?(?i:(?:pcp-)?d(?:stat|ool) \S+ CSV output)'
_CLOCKS = ("epoch", "time")
_OF_TEXT = ("most ", "highest ", "out of memory")  # the groups of --top-cpu and its like, which name a process
_FORMATS = [f"{day} %H:%M:%S{fraction}" for day in ("%d-%m", "%b-%d", "%m-%d") for fraction in ("", ".%f")]
_LEAP_YEAR = 2000


class _Run:
    def __init__(self, file: File, details: dict[str, str], groups: list[str], columns: list[str]) -> None:
        self.width = len(trimmed(columns))
        self.places, fields, group = [], [], ""
        for place, column in enumerate(columns):
            group = "".join(groups[place : place + 1]) or group
            if column and column not in _CLOCKS and not group.startswith(_OF_TEXT):
                name = column if ":" in column else f"{group}:{column}"
                fields.append(Field(column.rpartition(":")[2], series_name(name, {"host": details.get("Host:", "")})))
                self.places.append(place)
        self.fields = tuple(fields)
        if not (clocks := [columns.index(name) for name in _CLOCKS if name in columns]):
            raise OutvoteError(f"{file.origin} has no times: run dstat or dool with --time or --epoch")
        self._place, self._clock = clocks[0], None
        if "epoch" not in columns:
            date, _, zone = details.get("Date:", "").rpartition(" ")
            try:
                self._latest = datetime.strptime(date, "%d %b %Y %H:%M:%S")
            except ValueError:
                raise OutvoteError(f"{file.origin}: its times have no year, and its header no readable Date") from None
            self._clock = Clock(file, offset_of(file, zone, self._latest))
            self._formats = [file.options.time_format, *_FORMATS] if file.options.time_format else _FORMATS

    def time(self, cells: list[str]) -> int | str:
        return self._clock.read(cells[self._place], self._local) if self._clock else cells[self._place]

    def _local(self, cell: str) -> datetime:
        """In the form and the year that put it nearest to the time before."""
        readings = []
        for time_format in self._formats:
            with suppress(ValueError, re.error):
                local = datetime.strptime(f"{_LEAP_YEAR} {cell}", f"%Y {time_format}")
                years = range(self._latest.year - 1, self._latest.year + 2)
                years_with_it = filter(isleap, years) if (local.month, local.day) == (2, 29) else years
                readings += [(local.replace(year=year), [time_format]) for year in years_with_it]
        if not readings:
            return datetime.fromisoformat(cell)
        self._latest, self._formats = min(readings, key=lambda reading: abs(reading[0] - self._latest))
        return self._latest


def read(file: File) -> Points:
    return read_rows(file, _rows(file))


def _rows(file: File) -> Iterator[Row]:
    details: dict[str, str] = {}
    groups, run = None, None
    for line, cells in file.rows("Host:"):
        if cells[0] in ("Author:", "Host:", "Cmdline:") or re.match(_TITLE, cells[0]):
            details |= {cell: following for cell, following in pairwise(cells) if cell[-1:] == ":"}
            groups, run = None, None
        elif run is None and groups is None:
            groups = cells if details else None
        elif run is None:
            run, header = _Run(file, details, groups or [], cells), (groups, cells)
        elif cells not in header and file.fits(line, cells, run.width):
            yield line, run.fields, run.time(cells), [cells[place] for place in run.places]


CSV = Export("dstat's or dool's output", rf'{_TITLE}|^"?Host:"?[,;\t].*\n"?Cmdline:', read)
