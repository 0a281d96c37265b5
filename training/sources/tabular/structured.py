"""Tables that say where their cells are: JSON objects, Parquet and pandas frames."""

import glob
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from training.sources.tabular.sql import Column, Database, Table, literal

if TYPE_CHECKING:
    import pandas as pd


def open_json(database: Database, origin: str, staged: Path, lines: bool) -> Table:
    objects = f"read_json_objects({literal(staged)}, format = {literal('newline_delimited' if lines else 'array')})"
    shapes = database.connection.execute(f"SELECT DISTINCT json_keys(json) FROM {objects} ORDER BY ALL").fetchall()
    keys = dict.fromkeys(key for (shape,) in shapes for key in shape or ())
    columns = [Column(key, f"c{number}") for number, key in enumerate(keys)]
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = ", ".join(f"cells[{number + 1}] AS {column.sql}" for number, column in enumerate(columns))
    source = f"(SELECT {cells} FROM (SELECT json_extract_string(json, [{pointers}]) AS cells FROM {objects}))"

    def place(row: int) -> str:
        with staged.open(encoding="utf-8") as text:
            numbers = (number for number, line in enumerate(text, 1) if line.strip())
            return f"line {next(islice(numbers, row, None))}" if lines else f"object {row + 1}"

    return Table(database.connection, origin, source, columns, place)


def open_parquet(database: Database, origin: str, path: Path) -> Table:
    return _open_typed(database, origin, f"read_parquet({literal(glob.escape(str(path.absolute())))})")


def open_frame(database: Database, frame: "pd.DataFrame") -> Table:
    """An index that is more than row numbers counts as columns."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    numbered = frame.set_axis([f"c{number}" for number in range(frame.shape[1])], axis=1)
    periods = [name for name, type_ in numbered.dtypes.items() if str(type_).startswith("period")]  # unknown to DuckDB
    database.connection.register("frame", numbered.assign(**{name: numbered[name].dt.start_time for name in periods}))
    table = _open_typed(database, "the frame", "frame")
    columns = [replace(column, name=str(name)) for column, name in zip(table.columns, frame.columns, strict=True)]
    return replace(table, columns=columns)


def _open_typed(database: Database, origin: str, source: str) -> Table:
    described = database.connection.execute(f"DESCRIBE FROM {source}").fetchall()
    columns = [Column(name, f"c{number}", type_) for number, (name, type_, *_) in enumerate(described)]
    cells = [f"to_json({c.sql})" if c.type.startswith(("STRUCT", "MAP")) else c.sql for c in columns]
    selected = ", ".join(f"{cell} AS {column.sql}" for cell, column in zip(cells, columns, strict=True))
    renamed = f"(SELECT {selected} FROM {source} AS t({', '.join(column.sql for column in columns)}))"
    return Table(database.connection, origin, renamed, columns)
