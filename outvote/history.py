"""Points from whichever source a user names: files, a Kafka topic or Prometheus."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from detectors.core.durations import parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.points import DeclaredTypes, Points
from detectors.core.rules import glob
from outvote.selection import Selection
from outvote.settings import Settings
from stream_app.clock import now
from training.sources.files import read_unsorted
from training.sources.merging import merge, of_series, tidied
from training.sources.opening import STANDARD_INPUT
from training.sources.tabular.options import TableOptions

TOPIC = "kafka:"
PROMETHEUS = ("http://", "https://")
PROMETHEUS_SINCE = "4w"  # enough for a weekly season, where the server keeps that much
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourcePoints:
    points: Points
    declared: DeclaredTypes = field(default_factory=dict)


def read_history(
    sources: Sequence[str], selection: Selection, table_options: TableOptions, settings: Settings
) -> SourcePoints:
    start, end = selection.span(table_options.input_timezone)
    files = [source for source in sources if not source.startswith((TOPIC, *PROMETHEUS))]
    if selection.query and not all(file == STANDARD_INPUT or Path(file).exists() for file in files):
        # The source is not repeated, as it could hold a password.
        raise OutvoteError("a source is neither a file nor a URL: write Prometheus' address as http://host:9090")
    parts = [SourcePoints(read_unsorted(files, table_options))] if files else []
    for source in sources:
        if source.startswith(TOPIC):
            parts.append(
                _from_topic(source.removeprefix(TOPIC).removeprefix("//"), start, end, selection.format, settings)
            )
        elif source.startswith(PROMETHEUS):
            parts.append(_from_prometheus(source, start, end, selection, table_options, settings))
    points = parts[0].points if len(parts) == 1 else merge([part.points for part in parts])
    if selection.match:
        points = of_series(points, glob(*selection.match))
    if start is not None and np.any(points.times < start):
        points = tidied(points[points.times >= start])
    if end is not None and np.any(points.times >= end):
        points = tidied(points[points.times < end])
    if not len(points):
        raise OutvoteError("--match, --since and --until leave no points")
    return SourcePoints(points, {name: kind for part in parts for name, kind in part.declared.items()})


def _from_topic(
    topic: str, start: int | None, end: int | None, format_: str | None, settings: Settings
) -> SourcePoints:
    from stream_app.kafka.history_reader import read_topic

    format_ = format_ or next((each.format for each in settings.inputs if each.topic == topic), "outvote")
    # A model waits for the end of its training range, which a producer's wrong clock could put years ahead.
    found = read_topic(settings, topic, settings.decoder(format_), start, now() if end is None else end)
    if found.rejected:
        log.warning("%s: unreadable points: %d. The first: %s", topic, found.rejected.total(), found.first_reject)
    return SourcePoints(found.points, found.declared)


def _from_prometheus(
    url: str, start: int | None, end: int | None, selection: Selection, table_options: TableOptions, settings: Settings
) -> SourcePoints:
    from training.sources.prometheus import Prometheus

    if not selection.query:
        raise OutvoteError("""a URL is read as Prometheus, and needs --query, as in --query 'up{job="api"}'""")
    if not (step := parse_duration(selection.step)):
        raise OutvoteError("--step must be longer than zero")
    end = now() if end is None else end
    start = end - parse_duration(PROMETHEUS_SINCE) if start is None else start
    with closing(Prometheus(url, settings)) as server:
        return SourcePoints(
            merge([server.read(query, start, end, step, table_options.series_name) for query in selection.query])
        )
