"""Reading verdicts back from the evidence topic, which holds every one for as long as Kafka keeps it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import msgspec
import numpy as np

from detectors.core.durations import HOUR, MINUTE
from detectors.core.errors import OutvoteError
from detectors.core.events import rfc3339
from detectors.core.names import keys_of
from detectors.core.records import Records, joined, take
from detectors.core.verdicts import Kind, Remark, Verdicts
from detectors.groups.evidence import EVIDENCE, UNTRAINED, evidence_of
from detectors.model import NOT_AWAITED, Model
from stream_app.config import WorkerConfig
from stream_app.kafka.history_reader import extents_from, read_extents
from stream_app.kafka.messages import LogsChanged
from stream_app.wire.blocks import decoded
from stream_app.wire.details import DETAIL, Details
from stream_app.wire.reports import EVIDENCE_RECORD, Report

AHEAD, BEHIND = MINUTE, HOUR  # by which a live point's time may differ from that of its record
MOST_SEARCHED = 2 << 30  # bytes, for points that were sent long after or before their time


class Vote(msgspec.Struct, frozen=True):
    score: float  # 1 is the member's own threshold
    yes: bool


class Point(msgspec.Struct, frozen=True):
    """A verdict. One that was muted, or whose series was warming up, has no band."""

    timestamp: str
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    score: float
    kind: str | None
    rate: bool
    remarks: list[str]
    model_version: int | None
    inherited: bool  # that is a version of its family's model
    members: dict[str, Vote]


@dataclass(frozen=True)
class Entries:
    """Verdicts of any series, as the evidence topic holds them."""

    evidence: Records
    details: Details

    @classmethod
    def of_report(cls, report: Report) -> "Entries | None":
        if not (report.evidence and report.details):
            return None
        entries = cls(report.evidence.load(EVIDENCE, "evidence"), Details.load(report.details))
        return entries[~stale] if (stale := entries.evidence["stale"]).any() else entries

    @classmethod
    def of_verdicts(cls, series: str, verdicts: Verdicts, model: Model | None) -> "Entries":
        gaps = np.where(verdicts.trained, model.usual_gap if model else 0, UNTRAINED)
        return cls(evidence_of(verdicts, keys_of([series]), gaps), Details.of(verdicts))

    @classmethod
    def join(cls, parts: Sequence["Entries"]) -> "Entries":
        """In time order, less the repeats that a replay leaves."""
        if not parts:
            return cls(np.zeros(0, EVIDENCE), Details(np.zeros(0, DETAIL), np.zeros((0, 0), np.uint8), []))
        whole = cls(joined([each.evidence for each in parts]), Details.join([each.details for each in parts]))
        return whole[np.unique(whole.evidence[["time", "key"]], return_index=True)[1]]

    def __len__(self) -> int:
        return len(self.evidence)

    def __getitem__(self, which: np.ndarray) -> "Entries":
        return Entries(take(self.evidence, which), self.details[which])

    def of_series(self, series: str) -> "Entries":
        return self[self.evidence["key"] == keys_of([series])[0]]

    def point(self, index: int) -> Point:
        evidence, detail = self.evidence[index], self.details.points[index]
        value, expected = float(evidence["value"]), float(evidence["value"]) - float(evidence["residual"])
        return Point(
            timestamp=rfc3339(int(evidence["time"])),
            value=_known(value),
            expected=_known(expected),
            lower=_known(expected - float(detail["below"])),
            upper=_known(expected + float(detail["above"])),
            score=float(f"{evidence['score']:.4g}"),
            kind=Kind(evidence["kind"]).name.lower() if evidence["kind"] else None,
            rate=bool(evidence["rate"]),
            remarks=[each.name.lower() for each in Remark if evidence["remarks"] & each],
            model_version=int(detail["version"]) or None,
            inherited=bool(evidence["usual_gap"] == NOT_AWAITED),
            members={name: Vote(*vote) for name, vote in self.details.members(index).items() if np.isfinite(expected)},
        )


def _known(number: float) -> float | None:
    return number if np.isfinite(number) else None


Journal = Callable[[Sequence[str], int, int], Entries]
"""The verdicts of some series from one time to another, both included."""


def read_journal(config: WorkerConfig, series: Sequence[str], start: int, end: int) -> Entries:
    """Kafka seeks by the time of writing. If nothing is found there, the topic is searched from its start."""
    config.check()
    with config.explained(f"read the topic {config.evidence_topic}"):
        try:
            found = list(_search(config, series, start, end, start - AHEAD)) or list(
                _search(config, series, start, end)
            )
        except LogsChanged as change:
            raise OutvoteError(f"records were deleted while they were read, in {change}: try again") from None
    return Entries.join(found)


def _search(
    config: WorkerConfig, series: Sequence[str], start: int, end: int, written: int | None = None
) -> Iterator[Entries]:
    keys, searched = keys_of(series), 0
    awaited = set(keys.tolist())
    with closing(read_extents(config, extents_from(config, config.evidence_topic, written))) as fetches:
        for _, messages in fetches:
            for record in decoded(EVIDENCE_RECORD, messages.values):
                if isinstance(record, Report) and (entries := Entries.of_report(record)):
                    entries = entries[np.isin(entries.evidence["key"], keys)]
                    times = entries.evidence["time"]
                    awaited -= set(entries.evidence["key"][times >= end].tolist())
                    if within := entries[(start <= times) & (times <= end)]:
                        yield within
            if written is None or messages.times[-1] > end + BEHIND:
                searched += sum(map(len, filter(None, messages.values)))
            if not awaited or searched > MOST_SEARCHED:
                return
