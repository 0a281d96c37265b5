"""From paths to tables: folders, standard input, compression, and the three kinds of file."""

import bz2
import glob
import gzip
import io
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from detectors.core.errors import OutvoteError
from training.sources.tabular.delimited import open_delimited
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Column, Database, Table, literal

STANDARD_INPUT = "-"
COPIED_AT_ONCE = 1 << 20  # characters

_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|parquet|jsonl|ndjson)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNREADABLE = {
    b"PK\x03\x04": "is a workbook or a zip archive: save or unpack it as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook: save it as CSV",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard: pipe it through zstdcat, with - as the file",
}


def find_files(paths: Iterable[str | Path]) -> Iterator[tuple[Path, str]]:
    """Each file, with the name that it gives to a series that has no other."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield path, "value" if str(path) == STANDARD_INPUT else _stem(Path(path.name))
            continue
        inside = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        tables = [file for file in inside if _TABLE_SUFFIX.search(file.name) and "/." not in f"/{file.as_posix()}"]
        if not tables:
            raise OutvoteError(f"the folder {path} holds no .csv, .tsv, .parquet or .jsonl file")
        yield from ((path / file, _stem(file)) for file in tables)


def origin_of(path: Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def open_file(database: Database, path: Path, options: TableOptions) -> Table:
    """The file's kind is told by its first bytes, as standard input has no suffix. It is open until the next one is."""
    origin, staged = origin_of(path), database.scratch / "table"
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if str(path) == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        stream = io.BufferedReader(stream)
        head = stream.peek(8)
        for magic, problem in _UNREADABLE.items():
            if head.startswith(magic):
                raise OutvoteError(f"{origin} {problem}")
        if head.startswith(b"PAR1"):
            if not path.is_file():  # Parquet is read from its end, which a pipe does not allow
                shutil.copyfileobj(stream, stack.enter_context(staged.open("wb")))
                stack.close()
            pattern = glob.escape(str((path if path.is_file() else staged).absolute()))
            return open_typed(database, origin, f"read_parquet({literal(pattern)})")
        for magic, decompress in _DECOMPRESSORS.items():
            if head.startswith(magic):
                stream = decompress(stream)
        _stage_text(stream, staged, origin, options.encoding)
    with staged.open(encoding="utf-8") as text:
        start = text.read(COPIED_AT_ONCE // 64)
    if not start.strip():
        raise OutvoteError(f"{origin} is empty")
    if "\0" in start[:2]:
        raise OutvoteError(f"{origin} is not UTF-8 text: name its encoding, as in --encoding utf-16-le")
    if re.match(r'\s*(\[\s*)?\{\s*"', start):
        return _open_json(database, origin, staged, lines=not start.lstrip().startswith("["))
    return open_delimited(database, origin, staged, options)


def open_typed(database: Database, origin: str, source: str) -> Table:
    """A Parquet file or a registered frame."""
    described = database.connection.execute(f"DESCRIBE FROM {source}").fetchall()
    columns = [Column(name, f"c{number}", type_) for number, (name, type_, *_) in enumerate(described)]
    cells = [f"to_json({c.sql})" if c.type.startswith(("STRUCT", "MAP")) else c.sql for c in columns]
    selected = ", ".join(f"{cell} AS {column.sql}" for cell, column in zip(cells, columns, strict=True))
    renamed = f"(SELECT {selected} FROM {source} AS t({', '.join(column.sql for column in columns)}))"
    return Table(database.connection, origin, renamed, columns)


def _stem(file: Path) -> str:
    known = _TABLE_SUFFIX.sub("", file.as_posix())
    return known if known != file.as_posix() else file.stem


def _stage_text(stream: Any, staged: Path, origin: str, encoding: str) -> None:
    """Copy as UTF-8 with one kind of line end, which DuckDB needs, to a file that can be read more than once."""
    try:
        with staged.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding), copy, COPIED_AT_ONCE)
    except UnicodeError:
        raise OutvoteError(
            f"{origin} is not {encoding.removesuffix('-sig')} text: name its encoding, as in --encoding cp1252"
        ) from None
    except LookupError:
        raise OutvoteError(f"unknown encoding {encoding!r}") from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise OutvoteError(f"{origin} is damaged or cut short: {error}") from None


def _open_json(database: Database, origin: str, staged: Path, lines: bool) -> Table:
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
