"""InfluxDB's annotated CSV. A series is named `measurement_field{tags}`, as from Telegraf in the stream.

There is a new header wherever the columns change. The tables' numbers differ between queries, and so name nothing.

#group,false,false,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,
,result,table,_time,_value,_field,_measurement,host
,,0,2026-06-01T08:00:00Z,12.5,usage_user,cpu,web1
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, groupby, islice
from operator import itemgetter

from detectors.core.errors import OutvoteError
from detectors.core.names import series_name, split_name
from detectors.core.points import Points
from training.sources.exports.base import UNNAMED, Export, File, trimmed
from training.sources.exports.rows import Field, Fields, Row, read_rows
from training.sources.merging import tidied
from training.sources.tabular.numbers import holds_numbers
from training.sources.tabular.sql import SAMPLE_ROWS

Lines = Iterable[tuple[int, list[str]]]

_OWN = ("", "result", "table", "_start", "_stop", "_time", "_field", "_measurement")
_NUMERIC = ("double", "long", "unsignedLong", "boolean")
BOOLEANS = {"true": "1", "false": "0"}


def read(file: File) -> Points:
    rows = (row for section in _sections(file) for row in _rows(file, *section))
    points = read_rows(file, rows, file.options.time_format)
    # Results need a label only where they have the same series, as from yield(name: "mean") and yield(name: "max").
    plain = [series_name(name, labels | {"result": ""}) for name, labels in map(split_name, points.names)]
    return tidied(replace(points, names=plain)) if len(set(plain)) == len(plain) else points


def _sections(file: File) -> Iterator[tuple[dict[str, list[str]], list[str], Lines]]:
    """The annotations, the header and the rows of each section."""

    def heads(row: tuple[int, list[str]]) -> bool:
        cells = row[1]
        return cells[0][:1] == "#" or "_time" in cells or cells[1:3] in (["result", "table"], ["error", "reference"])

    header, annotations = list[str](), dict[str, list[str]]()
    for is_head, lines in groupby(file.rows("^#group|^#datatype|result|_time|_start|error"), heads):
        if is_head:
            head = [cells for _, cells in lines]
            annotations = {cells[0]: cells for cells in head if cells[0].startswith("#")}
            header = next((trimmed(cells) for cells in reversed(head) if not cells[0].startswith("#")), [])
        elif header:
            yield annotations, header, ((line, cells) for line, cells in lines if file.fits(line, cells, len(header)))
        elif annotations:
            raise OutvoteError(f"{file.origin} has annotations but no header: export it with one")


def _rows(file: File, annotations: dict[str, list[str]], header: list[str], lines: Lines) -> Iterator[Row]:
    lines = iter(lines)
    if not (first := list(islice(lines, SAMPLE_ROWS))):
        return
    if "_time" not in header:
        if "error" in header:
            raise OutvoteError(f"{file.origin} holds InfluxDB's error: {first[0][1][header.index('error')]}")
        raise OutvoteError(f"{file.origin} has no _time column: aggregate with aggregateWindow(), which keeps it")
    tags, values = _roles(file, annotations, header, [cells for _, cells in first])
    defaults = dict(zip(header[1:], annotations.get("#default", [])[1:], strict=False))
    keys = ["_time", *(name for name in ("result", "_measurement", "_field") if name in header), *tags]
    key_of, places = itemgetter(*map(header.index, keys[1:] or keys[:1])), [header.index(name) for name in values]
    time, known, tables = header.index("_time"), dict[object, Fields](), dict[object, str]()
    doubtful = "#group" not in annotations and "_value" not in header and "table" in header
    for line, cells in chain(first, lines):
        if (fields := known.get(key := key_of(cells))) is None:
            row = {name: cells[header.index(name)] or defaults.get(name, "") for name in keys}
            labels = {name: row[name] for name in tags} | {"result": row.get("result", "").removeprefix("_result")}
            # Beside _field, a lone column of values is _value by another name.
            field = row.get("_field", "")
            own = {name: (field, "" if name == "_value" or (field and len(values) == 1) else name) for name in values}
            fields = known[key] = tuple(
                field_of(name, row.get("_measurement", ""), _joined(*own[name]), labels) for name in values
            )
        if doubtful:
            row = dict(zip(header, cells, strict=False))
            if tables.setdefault((key, row.get("_start")), row["table"]) != row["table"]:
                raise OutvoteError(
                    f"{file.origin}, line {line}: two tables differ only in a tag that looks like a number, and no "
                    "annotation says which: give --series-column"
                )
        yield row_of(line, fields, cells[time], [cells[place] for place in places])


def _roles(
    file: File, annotations: dict[str, list[str]], header: list[str], sample: list[list[str]]
) -> tuple[list[str], list[str]]:
    """The columns of tags, and those of numeric fields. As in the stream, fields of text are left out."""
    cells = dict(zip(header, zip(*sample, strict=False), strict=False))
    types = dict(zip(header, annotations.get("#datatype", []), strict=False))
    grouped = set(compress(header, [flag.lower() == "true" for flag in annotations.get("#group", [])]))
    tables = cells.get("table", ("",) * len(sample))
    times_repeat = len(set(zip(tables, cells["_time"], strict=True))) < len(sample)
    tags, values = [], []
    for name in (name for name in header if name not in _OWN):
        numeric = holds_numbers([BOOLEANS.get(cell, cell) for cell in cells[name]])
        numeric = types[name] in _NUMERIC if name in types else numeric and not name.endswith("_id")
        steady = len(set(zip(tables, cells[name], strict=True))) == len(set(tables))
        if name in grouped or name in file.options.series_column:
            tags.append(name)
        elif numeric and (name == "_value" or name in types or "_value" not in header):
            values.append(name)
        elif name != "_value" and ("_value" in header or times_repeat or (steady and not grouped)):
            tags += [] if types.get(name, "").startswith("dateTime") else [name]
    return tags, values


def field_of(column: str, measurement: str, field: str, labels: dict[str, str]) -> Field:
    parts = (field,) if measurement == "prometheus" else (measurement, field)
    return Field(column, series_name(_joined(*parts) or UNNAMED, labels))


def _joined(*parts: str) -> str:
    return "_".join(filter(None, parts))


def row_of(line: int, fields: Fields, time: str | int, cells: list[str]) -> Row:
    """A null is no point."""
    if "" in cells:
        fields, cells = tuple(compress(fields, cells)), list(filter(None, cells))
    return line, fields, time, [BOOLEANS.get(cell, cell) for cell in cells]


_NEXT = r'"?[,;\t|] ?"?'
_SIGNATURES = (
    rf'^"?#(datatype{_NEXT}string{_NEXT}(long|string)|group{_NEXT}(?i:false){_NEXT}(?i:false))\b',
    rf'^"?{_NEXT}(result{_NEXT}table\b.*\b_[a-z]|error{_NEXT}reference\b)',
    r"\A(?=.*\b_time\b).*\b_(field|measurement)\b",
)
CSV = Export("InfluxDB's CSV", "|".join(_SIGNATURES), read)
