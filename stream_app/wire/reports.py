"""The records of the evidence topic: what the shards report to the correlator, and changes of models and answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec

from detectors.core.envelope import Envelope
from detectors.core.records import Records, StoredArray, joined
from detectors.groups.evidence import EVIDENCE
from stream_app.wire.answers import AnswerUpdate
from stream_app.wire.blocks import ModelUpdate
from stream_app.wire.details import DETAIL, Details, StoredDetails
from stream_app.wire.partitioner import MAX_RECORD_BYTES

POINT_BYTES_PER_REPORT = MAX_RECORD_BYTES * 3 // 4


class Standing(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How far one shard has come. Its times are those of Kafka's records."""

    log: str  # the id of the shards' topic
    start: int  # the offsets in that log which this report is on
    end: int
    stamp: int  # all that it has reported was produced by then
    watermark: int  # all that was produced by then has been reported
    settled: bool  # it has been reading live input for a while


class Report(msgspec.Struct, frozen=True, gc=False, tag="report"):
    standings: dict[int, Standing]  # by shard
    last: bool = False  # of its fetch; only then have the standings been reached
    names: list[str] = []  # evidence has only a key for each
    evidence: StoredArray | None = None
    details: StoredDetails | None = None
    retired: list[str] = []


@dataclass
class Forwarded:
    """What one fetch of the shards' logs gives the correlator."""

    names: list[str] = field(default_factory=list)
    evidence: list[Records] = field(default_factory=list)
    details: list[Details] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.evidence or self.retired)


EvidenceRecord = Report | ModelUpdate | AnswerUpdate
EVIDENCE_RECORD: Envelope[EvidenceRecord] = Envelope("report", b"OVev", EvidenceRecord)  # type: ignore[arg-type]


def encode_reports(forwarded: Forwarded, standings: dict[int, Standing]) -> list[bytes]:
    """One record, or as many as it takes to keep each under the broker's limit."""
    reports = [Report(standings, names=names) for names in _in_parts(forwarded.names)]
    for evidence, details in _by_report(forwarded):
        reports.append(Report(standings, evidence=StoredArray.view_of(evidence), details=details.stored()))
    reports += [Report(standings, retired=names) for names in _in_parts(forwarded.retired)]
    *earlier, last = reports or [Report(standings)]
    return list(map(EVIDENCE_RECORD.encode, [*earlier, msgspec.structs.replace(last, last=True)]))


def _by_report(forwarded: Forwarded) -> Iterator[tuple[Records, Details]]:
    """Small parts are joined and large ones divided, so that each is copied once at most."""
    slots = max((each.scores.shape[1] for each in forwarded.details), default=0)
    most, first, size = POINT_BYTES_PER_REPORT // (EVIDENCE.itemsize + DETAIL.itemsize + slots), 0, 0
    sizes = [*map(len, forwarded.evidence), most + 1]
    for end, (own, following) in enumerate(pairwise(sizes), 1):
        if (size := size + own) + following > most:
            evidence, details = joined(forwarded.evidence[first:end]), Details.join(forwarded.details[first:end])
            yield from ((evidence[at : at + most], details[at : at + most]) for at in range(0, size, most))
            first, size = end, 0


def _in_parts(names: list[str]) -> Iterator[list[str]]:
    if len(names) > 1 and len(msgspec.msgpack.encode(names)) > MAX_RECORD_BYTES // 2:
        yield from _in_parts(names[: len(names) // 2])
        yield from _in_parts(names[len(names) // 2 :])
    elif names:
        yield names
