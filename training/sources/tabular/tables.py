"""Points from tables: long (series, time, value), wide (a column per series), or one series per file."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.names import series_name
from detectors.core.points import Flags, Points
from training.sources.merging import in_time_order, merge, tidied
from training.sources.tabular.columns import Roles, assign_roles
from training.sources.tabular.files import find_files, open_file, open_typed, origin_of
from training.sources.tabular.numbers import find_decimal, read_label, read_number
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import TEXT, Column, Database, Table, database, explained, literal
from training.sources.tabular.times import read_times

if TYPE_CHECKING:
    import pandas as pd

COLUMNS_SAMPLED = 20  # of a wide table, for its decimal mark

_BETWEEN_CELLS = "\x1f"
log = logging.getLogger(__name__)


def read_tables(paths: Iterable[str | Path], options: TableOptions | None = None) -> Points:
    """The points of files, folders and `-`, in time order. Points that share a time keep the files' order."""
    return in_time_order(read_unsorted(paths, options or TableOptions()))


def read_unsorted(paths: Iterable[str | Path], options: TableOptions) -> Points:
    parts: list[_Part] = []
    with database(options.input_timezone) as opened:
        for path, stem in find_files(paths):
            with explained(f"cannot read {origin_of(path)}"):
                parts.append(_read(open_file(opened, path, options), options, stem))
            if len(parts) == 1 or str(parts[-1].roles) != str(parts[-2].roles):
                log.info("%s: %s", origin_of(path), parts[-1].roles)
    points = merge(_kept_apart(parts))
    if not len(points):
        raise OutvoteError(f"{origin_of(path)} has no rows below its header")
    return points


def read_frame(frame: "pd.DataFrame", options: TableOptions) -> Points:
    with database(options.input_timezone) as opened, explained("cannot read the frame"):
        points = _read(open_frame(opened, frame), options, "value").points
    if not len(points):
        raise OutvoteError("the frame has no rows")
    return tidied(points)


def open_frame(opened: Database, frame: "pd.DataFrame") -> Table:
    """An index that is more than row numbers counts as columns."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    numbered = frame.set_axis([f"c{number}" for number in range(frame.shape[1])], axis=1)
    periods = [name for name, type_ in numbered.dtypes.items() if str(type_).startswith("period")]  # unknown to DuckDB
    opened.connection.register("frame", numbered.assign(**{name: numbered[name].dt.start_time for name in periods}))
    table = open_typed(opened, "the frame", "frame")
    columns = [replace(column, name=str(name)) for column, name in zip(table.columns, frame.columns, strict=True)]
    return replace(table, columns=columns)


@dataclass(frozen=True)
class _Part:
    points: Points
    roles: Roles
    stem: str


def _read(table: Table, options: TableOptions, stem: str) -> _Part:
    roles = assign_roles(table, options)
    names, code = _name_series(table, roles)
    if not roles.series and len(names) == 1:
        names = [options.series_name or (names[0] if roles.names_itself else stem)]
    elif options.series_name:
        raise OutvoteError(f"--series-name is for a table of one series, and {table.origin} names its own ({roles})")

    fetched = table.connection.execute(_query(table, roles, options, code)).fetchnumpy()
    data = {name: np.ma.getdata(column) for name, column in fetched.items()}
    data["series"].reshape(-1, len(roles.values))[:] += np.arange(len(roles.values), dtype=np.int32)
    points = Points(names, data["series"], data["time"], data["value"], data.get("label"))
    unread = {name: np.ma.getmaskarray(column) for name, column in fetched.items() if np.ma.is_masked(column)}
    if "" in names:
        unread["series"] = np.array([not name for name in names])[points.series]
    if unread:
        points = points[~_account_for(table, roles, unread, options)]
    return _Part(points, roles, stem)


def _query(table: Table, roles: Roles, options: TableOptions, code: str) -> str:
    """A row for each value, in the table's order. What cannot be read is null."""
    numeric = all(column.type not in (TEXT, "JSON") for column in roles.values)
    cells, cell = _each("cells", [f"{column.sql}::{'DOUBLE' if numeric else TEXT}" for column in roles.values])
    marks, mark = _each("marks", [roles.labels[each].text if each in roles.labels else "'0'" for each in roles.values])
    value = "coalesce(cell, 'nan'::DOUBLE)"
    if not numeric:
        sample = [each for column in roles.values[:COLUMNS_SAMPLED] for each in table.samples[column]]
        every = f"SELECT {cell} FROM (SELECT {cells} FROM {table.source})"
        value = read_number("cell", options.decimal or find_decimal(table, sample, every))
    time = read_times(table, roles.time, options.time_format)
    label = f", {read_label('mark')} AS label" if roles.labels else ""
    rows = f"SELECT {code} AS series, {time} AS time, {table.ragged} AS ragged, {cells}, {marks} FROM {table.source}"
    points = f"SELECT series, if(ragged, NULL, time) AS time, {cell}, {mark} FROM ({rows})"
    return f"SELECT series, time, {value} AS value{label} FROM ({points})"


def _each(plural: str, cells: list[str]) -> tuple[str, str]:
    """How to gather a row's cells, and how to give each a row, so that one expression reads any number of columns."""
    if len(set(cells)) == 1:
        return f"{cells[0]} AS {plural}", f"{plural} AS {plural[:-1]}"
    return f"[{', '.join(cells)}] AS {plural}", f"unnest({plural}) AS {plural[:-1]}"


def _name_series(table: Table, roles: Roles) -> tuple[list[str], str]:
    """The series' names, and an expression for the number of each row's first series."""
    keys, code = [""], "0::INTEGER"
    if roles.series:
        key = f" || {literal(_BETWEEN_CELLS)} || ".join(f"coalesce({column.text}, '')" for column in roles.series)
        table.connection.execute(f"CREATE OR REPLACE TYPE keys AS ENUM (SELECT DISTINCT {key} FROM {table.source})")
        keys = table.connection.execute("SELECT enum_range(NULL::keys)").fetchall()[0][0] or []
        code = f"enum_code(({key})::keys)::INTEGER * {len(roles.values)}"
    cells = (key.split(_BETWEEN_CELLS, len(roles.series) - 1) if roles.series else [] for key in keys)
    return [roles.name(each, value, bool(table.delimiter)) for each in cells for value in roles.values], code


def _account_for(table: Table, roles: Roles, unread: dict[str, Flags], options: TableOptions) -> Flags:
    """The points to leave out: those of empty rows and repeated headers and, if that is allowed, of bad rows."""
    header = f"coalesce(trim({roles.time[0].text}) = {literal(roles.time[0].name)}, false)"
    query = f"SELECT {table.blank} OR {header} AS empty FROM {table.source}"
    empty = table.connection.execute(query).fetchnumpy()["empty"].repeat(len(roles.values))
    dropped = np.logical_or.reduce(list(unread.values()))
    bad = np.flatnonzero(dropped & ~empty)
    if len(bad):
        row, place = divmod(int(bad[0]), len(roles.values))
        part = next(name for name in ("time", "series", "value", "label") if name in unread and unread[name][bad[0]])
        rows = len(np.unique(bad // len(roles.values)))
        count = f" ({rows:,} rows are bad)" if rows > 1 else ""
        problem = f"{table.origin}, {table.place(row)}: {_problem(table, roles, row, roles.values[place], part)}{count}"
        if not options.skip_bad_rows:
            raise OutvoteError(f"{problem}. Put it right, or give --skip-bad-rows")
        log.warning("Skipped: %s", problem)
    return dropped | empty


def _problem(table: Table, roles: Roles, row: int, value: Column, part: str) -> str:
    if part == "series":
        return "the series has no name"
    columns = roles.time if part == "time" else [value if part == "value" else roles.labels[value]]
    ragged, *cells = table.select(", ".join([table.ragged, *(c.text for c in columns)]), f"LIMIT 1 OFFSET {row}")[0]
    if ragged:
        return f"it does not have the header's {len(table.columns)} cells"
    expected = {"time": "a time in a known form (see --time-format)", "value": "a number", "label": "a label, 0 or 1"}
    return f"{' '.join(cell or '' for cell in cells)[:80]!r} in the column {columns[0].name!r} is not {expected[part]}"


def _kept_apart(parts: list[_Part]) -> list[Points]:
    """Files with the same columns continue each other, unless they cover the same time and so are other series."""
    spans: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for part in parts:
        if not part.roles.series and part.roles.names_itself and len(part.points):
            span = int(part.points.times.min()), int(part.points.times.max())
            for name in part.points.names:
                spans[name].append(span)
    shared = {
        name
        for name, each in spans.items()
        if any(2 * (end - start) > stop - start for (_, end), (start, stop) in pairwise(sorted(each)))
    }
    return [
        replace(
            part.points,
            names=[series_name(name, {"file": part.stem}) if name in shared else name for name in part.points.names],
        )
        for part in parts
    ]
