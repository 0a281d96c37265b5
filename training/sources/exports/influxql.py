"""InfluxQL's answers, from InfluxDB 1 and the later versions' /query: JSON, or CSV that starts `name,tags,time`."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import compress, groupby
from typing import Any

import msgspec

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from training.sources.exports.base import Export, File
from training.sources.exports.flux import BOOLEANS, Lines, field_of, row_of
from training.sources.exports.rows import Fields, Row, read_rows
from training.sources.tabular.numbers import holds_numbers
from training.sources.tabular.sql import SAMPLE_ROWS

_TAG = re.compile(r"((?:[^,=\\]|\\.)++)=((?:[^,\\]|\\.)*+)")


def _series_rows(
    file: File, name: str, tags: dict[str, str], columns: list[str], texts: list[bool], rows: Lines
) -> Iterator[Row]:
    """`texts` is of the columns after the time. `SELECT *` without `GROUP BY` gives the tags as columns of text."""
    numbers = [not text for text in texts]

    @cache
    def fields(*own: str) -> Fields:
        labels = tags or dict(zip(compress(columns[1:], texts), own, strict=True))
        return tuple(field_of(column, name, column, labels) for column in compress(columns[1:], numbers))

    seen = set[tuple[str, Fields]]()
    for line, (time, *cells) in rows:
        if (time, own := fields(*compress(cells, texts))) in seen:
            file.options.report_bad(
                f"{file.origin}: two rows of {name!r} at {time} differ in no known tag, as without GROUP BY *"
            )
            continue
        seen.add((time, own))
        yield row_of(line, own, time, list(compress(cells, numbers)))


def read_csv(file: File) -> Points:
    def rows() -> Iterator[Row]:
        header: list[str] = []
        for (name, *tags), lines in groupby(file.rows('^"?name'), lambda row: row[1][:2]):
            if [name, *tags] == ["name", "tags"]:
                header = list(lines)[-1][1]
                continue
            labels = {key: re.sub(r"\\([ ,=])", r"\1", text) for key, text in _TAG.findall("".join(tags))}
            own = [(line, cells[2 : len(header)]) for line, cells in lines if file.fits(line, cells, len(header))]
            sample = zip(*(cells[1:] for _, cells in own[:SAMPLE_ROWS]), strict=True)
            texts = [not holds_numbers([BOOLEANS.get(cell, cell) for cell in cells]) for cells in sample]
            yield from _series_rows(file, name, labels, header[2:], texts, own)

    return read_rows(file, rows(), file.options.time_format)


class _Series(msgspec.Struct):
    columns: list[str]
    name: str = ""
    tags: dict[str, str] = {}
    values: list[list[int | float | str | bool | None]] = []


class _Result(msgspec.Struct):
    series: list[_Series] = []
    error: str = ""


class _Answer(msgspec.Struct):
    results: list[_Result]


def read_json(file: File) -> Points:
    def text(cell: Any) -> str:
        return "" if cell is None else cell.replace("\x1f", " ") if isinstance(cell, str) else str(cell).lower()

    def rows() -> Iterator[Row]:
        for document in file.documents():
            for result in file.convert(document, _Answer).results:
                if result.error:
                    raise OutvoteError(f"{file.origin} holds InfluxDB's error: {result.error}")
                for each in result.series:
                    if each.columns[:1] != ["time"] or any(len(row) != len(each.columns) for row in each.values):
                        raise OutvoteError(f"{file.origin}: the rows of {each.name!r} are not a time and its values")
                    lines = ((0, list(map(text, row))) for row in each.values)
                    texts = [str in map(type, cells) for cells in zip(*each.values, strict=True)][1:]
                    yield from _series_rows(file, each.name, each.tags, each.columns, texts, lines)

    return read_rows(file, rows())


CSV = Export("InfluxDB's CSV", r'\Aname,tags,time,.*\n[^,\n]*,("?[^{,="\n]+=|,\d{19},)', read_csv)
JSON = Export("InfluxDB's JSON", r'\A\s*\{\s*"results"\s*:\s*\[\s*\{\s*"(statement_id|series)"', read_json)
