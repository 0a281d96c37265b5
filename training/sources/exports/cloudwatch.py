"""Amazon CloudWatch: the JSON of get-metric-data and get-metric-statistics, and the console's CSV."""

import logging
from collections import Counter
from collections.abc import Iterator

import msgspec

from detectors.core.errors import OutvoteError
from detectors.core.names import series_name
from detectors.core.points import Points
from training.sources.exports.base import Export, File
from training.sources.exports.rows import Field, Row, read_rows

_STATISTICS = ("Average", "Sum", "Minimum", "Maximum", "SampleCount")
log = logging.getLogger(__name__)


class _Result(msgspec.Struct, rename="pascal"):
    id: str = ""
    label: str = ""
    timestamps: list[str | float] = []
    values: list[float] = []
    status_code: str = "Complete"
    messages: list[dict[str, str]] = []


class _Answer(msgspec.Struct, rename="pascal"):
    metric_data_results: list[_Result] = []
    messages: list[dict[str, str]] = []
    label: str = ""
    datapoints: list[dict[str, str | float | dict[str, float]]] = []


def read_json(file: File) -> Points:
    answers = [file.convert(document, _Answer) for document in file.documents()]
    for message in (message for answer in answers for message in answer.messages):
        log.warning("%s: CloudWatch says: %s", file.origin, message.get("Value"))
    results = [result for answer in answers for result in answer.metric_data_results]
    if not any(result.values for result in results) and not any(answer.datapoints for answer in answers):
        _check_complete(file, results)
        raise OutvoteError(f"{file.origin} has no data points: check the query's dimensions, period and time range")
    return read_rows(file, (row for rows in (_data(file, results), *map(_statistics, answers)) for row in rows))


def _check_complete(file: File, results: list[_Result]) -> None:
    """Every page of a result but the last is marked as partial."""
    for last in {(result.id, result.label): result for result in results}.values():
        causes = "".join(f" ({message.get('Value')})" for message in last.messages)
        problem = f"{file.origin}: CloudWatch answered {last.status_code} for {last.label or last.id}{causes}"
        if last.status_code == "PartialData":
            log.warning("%s, so points are missing", problem)
        elif last.status_code != "Complete":
            file.options.report_bad(problem)


def _data(file: File, results: list[_Result]) -> Iterator[Row]:
    _check_complete(file, results)
    fields = _fields([(result.id, result.label) for result in results])
    seen: dict[Field, set[str | float]] = {field: set() for field in fields}
    for result, field in zip(results, fields, strict=True):
        if len(result.timestamps) != len(result.values):
            raise OutvoteError(f"{file.origin}: {field.series} has more times than values, or fewer")
        if result.timestamps and seen[field].issuperset(result.timestamps):
            raise OutvoteError(f"{file.origin} has several results named {field.series}: give each a Label of its own")
        seen[field].update(result.timestamps)
        own = (field,)
        yield from ((0, own, str(t), [repr(value)]) for t, value in zip(result.timestamps, result.values, strict=True))


def _fields(queries: list[tuple[str, str]]) -> list[Field]:
    """A result is named by its label, and by its query's id as well where queries share a label."""
    uses = Counter(label for _, label in set(queries))
    return [
        Field(id_, series_name(label or id_, {"id": id_} if label and uses[label] > 1 else {}))
        for id_, label in queries
    ]


def _statistics(answer: _Answer) -> Iterator[Row]:
    for point in answer.datapoints:
        percentiles = point.get("ExtendedStatistics")
        values = {name: point[name] for name in _STATISTICS if name in point}
        values |= percentiles if isinstance(percentiles, dict) else {}
        fields = tuple(Field(name, series_name(answer.label, {"statistic": name})) for name in values)
        yield 0, fields, str(point.get("Timestamp", "")), [repr(value) for value in values.values()]


def read_csv(file: File) -> Points:
    def rows() -> Iterator[Row]:
        ids, fields = list[str](), None
        for line, cells in file.rows('^"?Id'):
            if cells[0] == "Id":
                ids, fields = cells[1:], None
            elif cells[0] == "Label":
                fields = tuple(_fields(list(zip(ids, cells[1:], strict=False))))
            elif fields and file.fits(line, cells, len(fields) + 1):
                yield line, fields, cells[0], cells[1 : len(fields) + 1]

    return read_rows(file, rows(), file.options.time_format)


_JSON = r'\A\s*\{[^\[]*("Messages"\s*:\s*\[[^\]]*\][^\[]*)?"(MetricDataResults|Datapoints)"\s*:\s*\['
JSON = Export("CloudWatch's JSON", _JSON, read_json, unqualified=True)
CSV = Export("CloudWatch's CSV", r'\A"?Id"?[,;].*\n"?StatusCode"?[,;]', read_csv, unqualified=True)
