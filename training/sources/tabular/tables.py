"""Points from tables: long (series, time, value), wide (a column per series), or one series per file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Flags, Points
from training.sources.merging import tidied
from training.sources.tabular.columns import Roles, assign_roles
from training.sources.tabular.formatted import read_formatted
from training.sources.tabular.numbers import find_decimal, read_label, read_number
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import TEXT, Column, Table, database, explained, literal
from training.sources.tabular.structured import open_frame
from training.sources.tabular.times import read_times
from training.sources.units import split_unit

if TYPE_CHECKING:
    import pandas as pd

COLUMNS_SAMPLED = 20  # of a wide table, for its decimal mark

_BETWEEN_CELLS = "\x1f"


@dataclass(frozen=True)
class Part:
    """The points of one file or sheet."""

    points: Points
    layout: str  # how it was read
    stem: str
    unqualified: list[str]  # names that another part may use for other series, as they do not say whose they are


def read_frame(frame: "pd.DataFrame", options: TableOptions) -> Points:
    with database(options.input_timezone) as opened, explained("cannot read the frame"):
        points = read_table(open_frame(opened, frame), options, "value").points
    if not len(points):
        raise OutvoteError("the frame has no rows")
    return tidied(points)


def read_table(table: Table, options: TableOptions, stem: str) -> Part:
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
    if "value" in unread:
        cells, cell = _each("cells", [column.text for column in roles.values])
        every = f"SELECT {cell} FROM (SELECT {cells} FROM {table.source})"
        unread["value"] = read_formatted(table, every, points, unread["value"], options.decimal)
    if "" in names:
        unread["series"] = np.array([not name for name in names])[points.series]
    if unread:
        points = points[~_account_for(table, roles, unread, options)]
    return Part(points, str(roles), stem, names if roles.names_itself and not roles.series else [])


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
    named = [*roles.time, *roles.values[:COLUMNS_SAMPLED]]
    header = " AND ".join(f"trim(concat({c.text}), ' \"') = {literal(c.name)}" for c in named)
    query = f"SELECT {table.blank} OR ({header}) AS empty FROM {table.source}"
    empty = table.connection.execute(query).fetchnumpy()["empty"].repeat(len(roles.values))
    dropped = np.logical_or.reduce(list(unread.values()))
    bad = np.flatnonzero(dropped & ~empty)
    if len(bad):
        row, place = divmod(int(bad[0]), len(roles.values))
        part = next(name for name in ("time", "series", "value", "label") if name in unread and unread[name][bad[0]])
        rows = len(np.unique(bad // len(roles.values)))
        count = f" ({rows:,} rows are bad)" if rows > 1 else ""
        problem = _problem(table, roles, row, roles.values[place], part)
        options.report_bad(f"{table.origin}, {table.place(row)}: {problem}{count}")
    return dropped | empty


def _problem(table: Table, roles: Roles, row: int, value: Column, part: str) -> str:
    if part == "series":
        return "the series has no name"
    columns = roles.time if part == "time" else [value if part == "value" else roles.labels[value]]
    ragged, *cells = table.select(", ".join([table.ragged, *(c.text for c in columns)]), f"LIMIT 1 OFFSET {row}")[0]
    if part == "time" and cells[0] == columns[0].name:
        raise OutvoteError(f"{table.origin}, {table.place(row)}: another table starts here: give each its own file")
    if part == "value" and split_unit(cells[0]):
        return f"{cells[0]!r} in the column {value.name!r} does not have the unit of its series' other cells"
    if ragged:
        return f"it does not have the header's {len(table.columns)} cells"
    expected = {"time": "a time in a known form (see --time-format)", "value": "a number", "label": "a label, 0 or 1"}
    return f"{' '.join(cell or '' for cell in cells)[:80]!r} in the column {columns[0].name!r} is not {expected[part]}"
