"""Known incidents, from a table of time ranges."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from detectors.core.rules import glob
from training.sources.exports.base import File
from training.sources.opening import export_of, file_at, open_path, open_table
from training.sources.tabular import vocabulary
from training.sources.tabular.columns import format_columns, named
from training.sources.tabular.delimited import unescape_formula
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import NotATable, Table, database, explained
from training.sources.tabular.structured import open_frame
from training.sources.tabular.times import holding_times, read_times

if TYPE_CHECKING:
    import pandas as pd

START_NAMES = ("start", "from", "begin", "start_time", "started_at", "starts_at", "since", *vocabulary.TIME_NAMES)
END_NAMES = ("end", "to", "stop", "end_time", "ended_at", "ends_at", "until")
SERIES_NAMES = ("match", *(name for name in vocabulary.SERIES_NAMES if name != "name"))  # `name` is the incident's
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Range:
    """Both ends belong to the incident. `series` is a name or a glob."""

    series: str
    start: int
    end: int


def read_ranges(source: "Path | pd.DataFrame", options: TableOptions) -> list[Range]:
    with database(options.input_timezone) as opened, explained("cannot read the labels"):
        if isinstance(source, Path):
            own = replace(options, time_column=START_NAMES, value_column=(), sheet=())
            return _of_file(file_at(opened, source, source.stem, own), options.sheet)
        return _ranges(open_frame(opened, source), options)


def read_dates(path: Path) -> list[int]:
    """Of a table with a date in each row."""
    with database("UTC") as opened, explained(f"cannot read the holidays in {path}"):
        parts = open_path(file_at(opened, path, path.stem, TableOptions()))
        return [time for part in parts for time in _dates(open_table(part))]


def _dates(table: Table) -> list[int]:
    column = named(table.columns, START_NAMES)[:1] or holding_times(table, table.columns)[:1]
    column = column or table.columns[:1]
    if re.search(r"\d{1,2}\D+\d{4}", column[0].name):
        raise OutvoteError(f"{table.origin} starts with {column[0].name!r}: put a header such as `date` above it")
    rows = table.select(f"{read_times(table, column, None)}, {table.blank}")
    for row, (time, blank) in enumerate(rows):
        if time is None and not blank:
            raise OutvoteError(f"{table.origin}, {table.place(row)}: a holiday needs a date")
    return [time for time, _ in rows if time is not None]


def with_ranges(points: Points, ranges: list[Range]) -> Points:
    """Label the points inside the ranges, as well as those that were labelled already."""
    by_pattern: defaultdict[str, list[Range]] = defaultdict(list)
    for each in ranges:
        by_pattern[each.series].append(each)
    labels = np.zeros(len(points), bool) if points.labels is None else points.labels.copy()
    places = points.places()
    for pattern, alike in by_pattern.items():
        starts, ends = np.array(sorted((each.start, each.end) for each in alike)).T
        reach = np.maximum.accumulate(ends)
        for name in [pattern] if pattern in places else filter(glob(pattern), places):
            rows = places[name]
            latest = np.searchsorted(starts, points.times[rows], side="right") - 1
            labels[rows] |= (latest >= 0) & (points.times[rows] <= reach[latest])
    return replace(points, labels=labels)


def label(sets: list[Points], ranges: list[Range]) -> list[Points]:
    """Label each set of points, and warn if no point got a label."""
    labelled = [with_ranges(points, ranges) for points in sets]
    if not any(np.count_nonzero(each.labels) for each in labelled):  # type: ignore[arg-type]
        log.warning("No point lies inside a labelled range: check the labels' series and time zone")
    return labelled


def _of_file(file: File, preferred: tuple[str, ...]) -> list[Range]:
    """Of several sheets, those with a column of ends count, so that the data may lie beside them."""
    first, *others = open_path(file)
    if others:
        tables = {sheet.stem: table for sheet in (first, *others) if (table := _table_with_ends(sheet))}
        if not tables:
            raise OutvoteError(f"{file.origin} needs a sheet with the columns series, start and end")
        names = [name for name in tables if name in preferred] or list(tables)
        return [each for name in names for each in _ranges(tables[name], file.options)]
    if export := export_of(first):  # each of its points is a range
        points = export.read(first)
        moments = zip(points.series.tolist(), points.times.tolist(), strict=True)
        return [Range(points.names[series], time, time) for series, time in moments]
    return _ranges(open_table(first), file.options)


def _table_with_ends(sheet: File) -> Table | None:
    try:
        table = open_table(sheet)
    except NotATable:
        return None
    return table if named(table.columns, END_NAMES) and not export_of(sheet) else None


def _ranges(table: Table, options: TableOptions) -> list[Range]:
    start, end, series = (named(table.columns, names)[:1] for names in (START_NAMES, END_NAMES, SERIES_NAMES))
    if not start:
        raise OutvoteError(
            f"{table.origin} needs the columns series, start and end, and has {format_columns(table.columns)}"
        )
    ends = []
    for columns in (start, end or start):
        # The data's time format need not be the labels', so it serves only where it reads them.
        stated = read_times(table, columns, options.time_format) if options.time_format else "NULL"
        ends.append(stated if table.select(f"count({stated})")[0][0] else read_times(table, columns, None))
    ranges = []
    rows = table.select(f"{series[0].text if series else 'NULL'}, {', '.join(ends)}, {table.blank}")
    for row, (name, first, last, blank) in enumerate(rows):
        if blank:
            continue
        if first is None or last is None or last < first:
            raise OutvoteError(
                f"{table.origin}, {table.place(row)}: a range needs a start, and an end that is no earlier"
            )
        ranges.append(Range(unescape_formula((name or "").strip()) or "*", first, last))
    return ranges
