"""A worker's Prometheus metrics. The labels that come from input are capped by `max_exported_series`."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.metrics_core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from detectors.core.verdicts import Kind, Phase
from stream_app.formats import Reason

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, np.inf)
KINDS = [kind.name.lower() for kind in Kind if kind != Kind.NONE]
SERIES_LIMIT = "series_limit"

disable_created_metrics()
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


class ColumnHistogram:
    """A histogram that observes a column at once, where the library's takes a call for each value."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts, self._sum = np.zeros(len(SECONDS), np.int64), 0.0
        self._bounds = np.array(SECONDS)
        REGISTRY.register(self)

    def observe(self, seconds: ArrayLike) -> None:
        self._counts += np.bincount(self._bounds.searchsorted(seconds), minlength=len(SECONDS))
        self._sum += float(np.sum(seconds))

    def collect(self) -> Iterator[HistogramMetricFamily]:
        buckets = list(zip(map(floatToGoString, SECONDS), self._counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, self._sum)


def _counter(name: str, documentation: str, **labels: list[str]) -> Counter:
    """The label values given here start at zero, so that Prometheus sees their first increase."""
    counter = Counter(f"outvote_{name}", documentation, labels, registry=REGISTRY)
    for values in product(*labels.values()) if labels else ():
        counter.labels(*values)
    return counter


def _gauge(name: str, documentation: str, *labels: str) -> Gauge:
    return Gauge(f"outvote_{name}", documentation, labels, registry=REGISTRY)


def _histogram(name: str, documentation: str, *labels: str) -> Histogram:
    return Histogram(f"outvote_{name}", documentation, labels, buckets=SECONDS, registry=REGISTRY)


MESSAGES = _counter("messages", "Messages read from the input topics.")
POINTS = _counter("points", "Points scored, those of series that are warming up included.")
SKIPPED = _counter(
    "skipped",
    "Points that were read but not scored. A redelivered point was counted before, when it first came.",
    reason=["missing", "filtered", "late", "repeated", "future", "muted", "redelivered", "summed"],
)
REJECTED = _counter(
    "rejected", "Points sent to the rejects topic. An unreadable message counts as one.", reason=[*Reason, SERIES_LIMIT]
)
INCIDENTS = _counter("incidents", "Incidents opened.", kind=KINDS)
EVENTS = _counter("events", "Events published.", event=["opened", "escalated", "resolved", "flagged"])
PROBLEM_EVENTS = _counter(
    "problem_events", "Problem events published.", event=["opened", "updated", "resolved"], severity=["notice", "page"]
)
EVIDENCE = _counter("evidence", "Points that the correlator has weighed, and whose problem events are published.")
LATE_EVIDENCE = _counter(
    "late_evidence", "Points that reached the correlator after their second, and were weighed late."
)
NOTIFICATIONS = _counter(
    "notifications",
    "Messages that a receiver took (sent), attempts that it did not (failed), and messages given up (dropped).",
    receiver=[],
    outcome=[],
)
VOTES = _counter("votes", "Points that a member voted anomalous.", member=[])
EARLY_RELEASES = _counter("early_releases", "Points scored before their order was certain, past max_held_points.")
EXPIRED = _counter("expired_series", "Series forgotten after series_expiry.")
EVICTED = _counter("evicted_series", "Dead or one-off series forgotten to make room for new ones, at max_series.")
MODEL_CHANGES = _counter("model_changes", "Models loaded, rolled back or removed while running.")
REBALANCES = _counter("rebalances", "Assignments of partitions that this worker has received.")
FAULTS = _counter(
    "faults",
    "Faults that the worker has carried on from. Each has a line in the log.",
    kind=[
        "redis_unreachable",
        "kafka_unreachable",
        "redis_emptied",
        "redis_rolled_back",
        "checkpoint_corrupt",
        "model_unreadable",
        "block_corrupt",
        "topic_recreated",
        "offsets_lost",
        "rejects_lost",
        "notifications_dropped",
        "fenced",
    ],
)

LATENCY = ColumnHistogram(
    "outvote_latency_seconds", "Per point, from its Kafka record's time until it is scored and its event is published."
)
STAGE_SECONDS = _histogram(
    "stage_seconds", "Per fetch, from its arrival in an agent until Kafka has acknowledged the output.", "stage"
)
CHECKPOINT_SECONDS = _histogram("checkpoint_duration_seconds", "Time to take and save one shard's checkpoint.")

READY = _gauge("ready", "1 when the worker has its assignment and has restored its shards.")
HEALTHY = _gauge("healthy", "0 when the worker has made no progress for stall_timeout.")
SHARDS = _gauge("shards", "Shards that this worker owns.")
LAG = _gauge(
    "lag_messages",
    "Messages that wait for an agent: input for ingest, blocks for detect, reports for correlate, events for notify.",
    "stage",
)
HELD = _gauge("held_points", "Points that wait for earlier ones on other partitions, or for the rest of a sum.")
SERIES = _gauge("series", f"Series by state: {', '.join(phase.name.lower() for phase in Phase)}.", "state")
OPEN_INCIDENTS = _gauge("open_incidents", "Incidents that are open now, with no cap.", "kind")
OPEN_PROBLEMS = _gauge(
    "open_problems", "Problems that are open now, on the worker that runs the correlator.", "severity"
)
PROBLEM_OPEN = _gauge(
    "problem_open", "The series of each open problem, up to max_exported_series.", "problem", "severity", "title"
)
WAITING_NOTIFICATIONS = _gauge("waiting_notifications", "Messages that a receiver has yet to take.", "receiver")
NOTIFICATION_AGE = _gauge(
    "notification_age_seconds", "How long the oldest message has waited for a receiver; 0 with none.", "receiver"
)
NOTIFIES_ALERTMANAGER = _gauge("notifies_alertmanager", "1 if `notify` has an Alertmanager that takes every page.")
GROUPS = _gauge("groups", "Groups that have series sending, on the worker that runs the correlator.")
PAGE_BAR = _gauge("page_bar", "The strength of evidence that a page needs. It is 1 for one quiet server.")
HELD_EVIDENCE = _gauge("held_evidence", "Points that the correlator holds until their second is whole.")
MODEL_AGE = _gauge("model_age_seconds", "Time since the oldest of the current models was published; 0 with none.")
CHECKPOINT_AGE = _gauge("checkpoint_age_seconds", "Age of the oldest scoring that no checkpoint holds; 0 with none.")

INCIDENT_OPEN = _gauge("incident_open", "1 for each open incident, up to max_exported_series.", "series", "kind")
_EXPORTED = "of a series that has an open incident or matches export_series."
VALUE = _gauge("value", f"The latest value, or rate for a counter, {_EXPORTED}", "series")
EXPECTED = _gauge("expected", f"The latest expected value {_EXPORTED}", "series")
LOWER = _gauge("lower", f"The lower edge of the latest band {_EXPORTED}", "series")
UPPER = _gauge("upper", f"The upper edge of the latest band {_EXPORTED}", "series")
SCORE = _gauge("score", f"The latest score {_EXPORTED}", "series")
