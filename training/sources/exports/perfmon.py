r"""Windows' Performance Monitor, typeperf and relog.

"(PDH-CSV 4.0) (W. Europe Daylight Time)(-120)","\\WEB1\Processor(_Total)\% Processor Time"
"06/01/2026 08:00:00.250","12.5"
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from detectors.core.points import Points
from training.sources.exports.base import Export, File, trimmed
from training.sources.exports.clock import Clock
from training.sources.exports.rows import Field, Row, read_rows

_BIAS = re.compile(r"\(([+-]?\d{1,3})\)\s*$")  # minutes from local time to UTC
_MONTH_FIRST = re.compile(r"(\d\d?)/(\d\d?)/(\d{4}) (\d\d?):(.*)")  # in every locale
_FAREWELL = re.compile(r"\D*")  # typeperf ends with a few words, in the machine's language


def read(file: File) -> Points:
    return read_rows(file, _rows(file), "ms")


def _rows(file: File) -> Iterator[Row]:
    clock = None
    for line, cells in file.rows(r'\(PDH-[^",;\t\n]*'):
        if titles := [place for place, cell in enumerate(cells) if cell[:5] == "(PDH-"]:
            time = titles[0]
            bias = _BIAS.search(cells[time])
            clock = Clock(file, timedelta(minutes=-int(bias[1])) if bias else None)
            # A data collector's description is one more column.
            counters = [place for place, cell in enumerate(cells) if cell.startswith("\\")]
            fields = tuple(Field(cells[place], cells[place]) for place in counters)
            width = len(trimmed(cells))
        elif clock and not _FAREWELL.fullmatch("".join(cells)) and file.fits(line, cells, width):
            yield line, fields, clock.read(cells[time], _local), [cells[place] for place in counters]


def _local(cell: str) -> datetime:
    if not (found := _MONTH_FIRST.fullmatch(cell)):
        return datetime.fromisoformat(cell)
    month, day, year, hour, rest = found.groups()
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {hour:0>2}:{rest}")


CSV = Export("Performance Monitor's log", r"\(PDH-[CT]SV \d", read)
