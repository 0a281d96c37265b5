"""Saved answers of Prometheus' query API, whole or in part, as from promtool or jq; and VictoriaMetrics' export."""

import logging
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from detectors.core.timestamps import ACCEPTED_YEARS, TIME_LIMIT
from training.sources.exports.base import UNNAMED, Export, File
from training.sources.merging import tidied
from training.sources.prometheus_answers import Answer, Stream, points_of

log = logging.getLogger(__name__)


class _Exported(msgspec.Struct):
    metric: dict[str, str]
    values: list[float | str | None]
    timestamps: list[int]


def read(file: File) -> Points:
    streams = [stream for document in file.documents() for stream in _streams(file, document)]
    if not any(stream.samples for stream in streams):
        raise OutvoteError(f"{file.origin} has no samples: the query matched nothing, or only native histograms")
    # A server's unnamed results are named by the query, which the answer does not repeat.
    unnamed = file.options.series_name or (UNNAMED if any(stream.metric for stream in streams) else file.stem)
    if unnamed == UNNAMED and any("__name__" not in stream.metric for stream in streams):
        log.warning("%s has series with no metric name, which are called %r: give --series-name", file.origin, unnamed)
    try:
        with np.errstate(invalid="ignore"):
            points = points_of(streams, unnamed)
    except ValueError as error:
        raise OutvoteError(f"{file.origin} has a sample that is not a number: {error}") from None
    if points.times.min() <= -TIME_LIMIT or points.times.max() >= TIME_LIMIT:
        raise OutvoteError(f"{file.origin} has a time that is not seconds {ACCEPTED_YEARS}")
    return tidied(points)


def _streams(file: File, document: Any) -> Iterator[Stream]:
    if not isinstance(document, dict):
        yield from file.convert(document, list[Stream])
    elif "timestamps" in document:
        series = file.convert(document, _Exported)
        if len(series.timestamps) != len(series.values):
            raise OutvoteError(f"{file.origin} has a series with more times than values, or fewer")
        samples = zip(series.timestamps, series.values, strict=True)
        yield Stream(series.metric, [(time / SECOND, "nan" if each is None else str(each)) for time, each in samples])
    elif "metric" in document:
        yield file.convert(document, Stream)
    else:
        yield from _answered(file, document if "status" in document else {"status": "success", "data": document})


def _answered(file: File, document: dict[str, Any]) -> list[Stream]:
    data = document.get("data")
    kind = data.get("resultType") if isinstance(data, dict) else None
    if kind in ("string", "streams"):
        raise OutvoteError(f"{file.origin} holds a result of text ({kind}), not of numbers")
    if isinstance(data, dict) and kind == "scalar":
        data["result"] = [{"metric": {}, "value": data.get("result")}]
    answer = file.convert(document, Answer)
    if answer.error or answer.data is None:
        raise OutvoteError(f"{file.origin} holds Prometheus' error, not a result: {answer.error or answer.status}")
    if answer.gap:
        file.options.report_bad(f"{file.origin} holds a partial answer ({answer.gap})")
    return answer.data.result or []


_TYPE = r'resultType"\s*:\s*"(matrix|vector|scalar|string|streams)"'
_RESULT = rf'\A\s*\{{\s*(?="(status|data|resultType|result)")[\s\S]*"({_TYPE}|result"\s*:\s*\[\s*\{{\s*"metric")'
_ERROR = r'\A\s*\{(?=[\s\S]*"errorType")(?![\s\S]*"value"\s*:)[\s\S]*"status"\s*:\s*"error"'
_SERIES = r'\A\s*(\[\s*)?\{\s*"metric"\s*:\s*\{(?:"(?:[^"\\]|\\.)*+"|[^}"])*+\}\s*,\s*"values?"\s*:\s*\['
JSON = Export("a result of Prometheus", f"{_RESULT}|{_ERROR}|{_SERIES}", read)
