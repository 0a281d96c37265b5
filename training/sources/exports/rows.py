"""From a tool's rows to points. A reader says whose each cell is, and the table reader parses times and numbers."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from detectors.core.errors import OutvoteError
from detectors.core.names import split_name
from detectors.core.points import Points
from training.sources.exports.base import File
from training.sources.merging import tidied
from training.sources.tabular.delimited import LONGEST_LINE
from training.sources.tabular.sql import Column, Table, literal
from training.sources.tabular.tables import read_table


class Field(NamedTuple):
    column: str  # as --value-column names it
    series: str


Fields = tuple[Field, ...]
Row = tuple[int, Fields, str | int, Sequence[str]]
"""The line (0 in JSON), whose the cells are, the time and the cells."""

_COLUMNS = [Column("series", "series"), Column("time", "moment"), Column("value", "reading")]


def read_rows(file: File, rows: Iterable[Row], time_format: str | None = None) -> Points:
    fields: list[Field] = []
    firsts: dict[Fields, int] = {}
    staged = file.database.scratch / "rows"
    with staged.open("w", encoding="utf-8", newline="") as text:
        write = csv.writer(text, lineterminator="\n").writerow
        for line, own, time, cells in rows:
            if (first := firsts.get(own)) is None:
                _check_distinct(file, own)
                first = firsts[own] = len(fields)
                fields += own
            if own:
                write((line, first, time, "\x1f".join(cells)))
    if not fields:
        raise OutvoteError(f"{file.origin} has no rows of numbers")
    table = _long_table(file, str(staged), fields)
    options = replace(file.options, time_format=time_format, series_name=None, label_column=None)
    options = replace(options, time_column=("time",), series_column=("series",), value_column=("value",))
    points = read_table(table, options, file.stem).points
    points = tidied(replace(points, names=[fields[int(number)].series for number in points.names]))
    if file.options.series_name and len(points.names) > 1:
        raise OutvoteError(f"--series-name is for one series, and {file.origin} has {len(points.names):,}")
    return replace(points, names=[file.options.series_name]) if file.options.series_name else points


def _check_distinct(file: File, fields: Fields) -> None:
    names = sorted(field.series for field in fields)
    if twice := next((name for name, following in pairwise(names) if name == following), None):
        raise OutvoteError(f"{file.origin} has two columns for {twice}: remove or rename one")


def _long_table(file: File, staged: str, fields: list[Field]) -> Table:
    """A row for each cell, whose series is the number of its field."""
    columns = "{line: 'INTEGER', first: 'INTEGER', moment: 'VARCHAR', cells: 'VARCHAR'}"
    rows = (
        f"SELECT line, first, moment, string_split(coalesce(cells, ''), chr(31)) AS cells FROM read_csv("
        f"{literal(staged)}, auto_detect = false, header = false, columns = {columns}, delim = ',', quote = '\"', "
        f"escape = '\"', max_line_size = {min(max(2 << 20, 64 * len(fields)), LONGEST_LINE)})"
    )
    cells = "line, moment, unnest(range(first, first + len(cells))) AS series, unnest(cells) AS reading"
    source = f"(FROM (SELECT {cells} FROM ({rows})) WHERE {_wanted(file, fields)})"

    def place(row: int) -> str:
        line, number = table.select("line, series", f"LIMIT 1 OFFSET {row}")[0]
        return f"line {line}, {fields[number].series}" if line else fields[number].series

    table = Table(file.database.connection, file.origin, source, _COLUMNS, place)
    return table


def _wanted(file: File, fields: list[Field]) -> str:
    """The condition for the fields that --value-column names, by their column or their metric."""
    if not file.options.value_column:
        return "true"
    numbers = []
    for name in file.options.value_column:
        found = [n for n, field in enumerate(fields) if name in (field.column, split_name(field.series)[0])]
        if not found:
            known = ", ".join(list(dict.fromkeys(field.column for field in fields))[:12])
            raise OutvoteError(f"{file.origin} has no column {name!r}: its columns include {known}")
        numbers += found
    return f"list_contains({numbers}, series)"
