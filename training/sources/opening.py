"""From a path to what it holds. The kind of a file is told by its first bytes, as standard input has no suffix."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from detectors.core.errors import OutvoteError
from training.sources.exports import cloudwatch, dstat, flux, influxql, perfmon, prometheus, sadf, workbook
from training.sources.exports.base import UNNAMED, Export, File, plain_spaces
from training.sources.tabular.delimited import open_delimited
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Database, Table
from training.sources.tabular.structured import open_json, open_parquet

STANDARD_INPUT = "-"
COPIED_AT_ONCE = 1 << 20  # characters

JSON_EXPORTS = (prometheus.JSON, cloudwatch.JSON, influxql.JSON, sadf.JSON)
TEXT_EXPORTS = (flux.CSV, influxql.CSV, sadf.CSV, sadf.TSV, perfmon.CSV, dstat.CSV, cloudwatch.CSV)

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_PARQUET, _ZSTANDARD = b"PAR1", b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def file_at(database: Database, path: Path, stem: str, options: TableOptions) -> File:
    if str(path) == STANDARD_INPUT:
        return File(database, path, "standard input", UNNAMED, options)
    return File(database, path, str(path), stem, options)


def open_path(file: File) -> Iterator[File]:
    """The file as Parquet or UTF-8 text that can be read more than once, or else each sheet of a workbook as CSV."""
    staged = replace(file, path=file.database.scratch / "table")
    try:
        with ExitStack() as stack:
            stream: Any = (
                sys.stdin.buffer if str(file.path) == STANDARD_INPUT else stack.enter_context(file.path.open("rb"))
            )
            stream = io.BufferedReader(stream)
            if stream.peek(8).startswith(_PARQUET) and file.path.is_file():
                yield replace(file, parquet=True)
                return
            for magic, decompress in _DECOMPRESSORS.items():
                if stream.peek(8).startswith(magic):
                    stream = decompress(stream)
            head = stream.peek(8)
            if head.startswith(_ZSTANDARD):
                raise OutvoteError(
                    f"{file.origin} is compressed with Zstandard: pipe it through zstdcat, with - as the file"
                )
            if head.startswith(workbook.MAGIC):
                yield from workbook.open_sheets(staged, stream)
            elif head.startswith(_PARQUET):  # it is read from its end, which a pipe does not allow
                with staged.path.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
                yield replace(staged, parquet=True)
            else:
                _stage_text(stream, staged)
                yield staged
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise OutvoteError(f"{file.origin} is damaged or cut short: {error}") from None


def export_of(file: File) -> Export | None:
    if file.parquet:
        return None
    exports = JSON_EXPORTS if _JSON.match(file.start) else TEXT_EXPORTS
    return next((export for export in exports if re.search(export.signature, file.start, re.MULTILINE)), None)


def open_table(file: File) -> Table:
    if file.parquet:
        return open_parquet(file.database, file.origin, file.path)
    if _JSON.match(file.start):
        return open_json(file.database, file.origin, file.path, lines=not file.start.lstrip().startswith("["))
    return open_delimited(file.database, file.origin, file.path, file.options)


def _stage_text(stream: Any, staged: File) -> None:
    """Copy as UTF-8 with one kind of line end, which DuckDB needs. JSON keeps its spaces, as it does in the stream."""
    origin, encoding = staged.origin, staged.options.encoding
    try:
        with staged.path.open("w", encoding="utf-8", newline="") as copy:
            text = io.TextIOWrapper(stream, encoding)
            block = start = text.read(COPIED_AT_ONCE)
            while block:
                copy.write(block if _JSON.match(start) else plain_spaces(block))
                block = text.read(COPIED_AT_ONCE)
    except UnicodeError:
        raise OutvoteError(
            f"{origin} is not {encoding.removesuffix('-sig')} text: name its encoding, as in --encoding cp1252"
        ) from None
    except LookupError:
        raise OutvoteError(f"unknown encoding {encoding!r}") from None
    if not start.strip():
        raise OutvoteError(f"{origin} is empty")
    if "\0" in start[:2]:
        raise OutvoteError(f"{origin} is not UTF-8 text: name its encoding, as in --encoding utf-16-le")
