"""Turning what the shards have done, and how they stand, into metrics."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.rules import glob
from detectors.core.verdicts import Kind, Phase, Status
from stream_app.checkpoints.checkpointer import Owned
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.detect.shard import Output, Shard
from stream_app.monitoring import metrics

_MEASURES = (metrics.VALUE, metrics.EXPECTED, metrics.LOWER, metrics.UPPER, metrics.SCORE)


def count(out: Output) -> None:
    """Call once the output has been acknowledged, which is where latency ends."""
    if out.verdicts:
        statuses = np.bincount(np.concatenate([each.status for each in out.verdicts])).tolist()
        for status, points in zip(Status, statuses, strict=False):
            if points:
                scored = status in (Status.SCORED, Status.WARMING)
                (metrics.POINTS if scored else metrics.SKIPPED.labels(status.name.lower())).inc(points)
        metrics.LATENCY.observe(np.maximum(now() - np.concatenate(out.produced), 0) / SECOND)
    for (event, kind), events in Counter((event.event, event.kind) for event in out.events).items():
        metrics.EVENTS.labels(event).inc(events)
        if event == "opened":
            metrics.INCIDENTS.labels(kind).inc(events)


@dataclass
class ShardStatistics:
    phases: Counter[int] = field(default_factory=Counter)
    kinds: Counter[int] = field(default_factory=Counter)
    incidents: list[tuple[str, int, list[float]]] = field(default_factory=list)  # series, kind and latest measures
    chosen: dict[str, list[float]] = field(default_factory=dict)
    held: int = 0
    oldest_model: int | None = None

    @classmethod
    def of(cls, owned_shards: Collection[Owned[Shard]], config: WorkerConfig) -> "ShardStatistics":
        """Belongs in the detect stage's executor."""
        statistics = cls()
        for owned in owned_shards:
            statistics._add(owned.state, config)
        return statistics

    def _add(self, shard: Shard, config: WorkerConfig) -> None:
        overview, names, cap = shard.engine.overview(), shard.engine.names, config.max_exported_series
        self.phases.update(dict(enumerate(np.bincount(overview.phase[overview.live]).tolist())))
        shard.latest.update()
        self.held += len(shard.buffer) + shard.increments.held
        if shard.models.current:
            oldest = min(published for _, published in shard.models.current.values())
            self.oldest_model = min(oldest, self.oldest_model or oldest)

        anomalous, silent = np.flatnonzero(overview.open & overview.live), shard.roster.no_data.silent_rows()
        rows = np.concatenate([anomalous, silent]).tolist()
        kinds = overview.kind[anomalous].tolist() + [Kind.SILENT] * len(silent)
        self.kinds.update(kinds)
        for row, kind in islice(zip(rows, kinds, strict=True), cap - len(self.incidents)):
            self.incidents.append((names[row], kind, shard.latest.of(row)))
        if config.export_series:
            wanted = glob(*config.export_series)
            chosen = (row for row, name in enumerate(names) if name and wanted(name))
            self.chosen |= {names[row]: shard.latest.of(row) for row in islice(chosen, cap - len(self.chosen))}

    def publish(self, owned_shards: Collection[Owned[Shard]], cap: int) -> None:
        metrics.SHARDS.set(len(owned_shards))
        metrics.HELD.set(self.held)
        metrics.MODEL_AGE.set((now() - self.oldest_model) / SECOND if self.oldest_model else 0)
        clock = time.monotonic()
        metrics.CHECKPOINT_AGE.set(max((clock - (each.unsaved_since or clock) for each in owned_shards), default=0))
        for phase in Phase:
            metrics.SERIES.labels(phase.name.lower()).set(self.phases[phase])
        for kind in metrics.KINDS:
            metrics.OPEN_INCIDENTS.labels(kind).set(self.kinds[Kind[kind.upper()]])

        for gauge in (metrics.INCIDENT_OPEN, *_MEASURES):
            gauge.clear()
        for series, number, _ in self.incidents:
            metrics.INCIDENT_OPEN.labels(series, Kind(number).name.lower()).set(1)
        # Incidents come first under the cap.
        shown = {series: measures for series, _, measures in self.incidents} | self.chosen
        for series, measures in islice(shown.items(), cap):
            for gauge, measure in zip(_MEASURES, measures, strict=True):
                if not np.isnan(measure):
                    gauge.labels(series).set(measure)
