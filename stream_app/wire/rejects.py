"""Records of the rejects topic: the bytes as they came, with their origin and the reason in headers."""

from collections.abc import Sequence
from hashlib import blake2b

from stream_app.kafka.messages import OutgoingRecord
from stream_app.kafka.publisher import TOO_LARGE, Publisher
from stream_app.monitoring.faults import report
from stream_app.wire.partitioner import MAX_RECORD_BYTES

MAX_DETAIL = 1000  # characters


def reject_record(
    topic: str, value: bytes, origin: tuple[str, int | str, int], reason: str, detail: str
) -> OutgoingRecord:
    """`origin` is a topic, a partition and an offset."""
    headers: dict[str, object] = {"reason": reason, "detail": detail[:MAX_DETAIL]}
    headers.update(zip(("topic", "partition", "offset"), origin, strict=True))
    encoded = {name: str(text).encode(errors="replace") for name, text in headers.items()}
    # A compacted topic takes no record without a key, and keeps one for each.
    key = blake2b(b"/".join([*encoded.values(), value]), digest_size=12).hexdigest().encode()
    record = OutgoingRecord(topic, value, key, headers=encoded)
    return _cut(record, MAX_RECORD_BYTES) if len(value) > MAX_RECORD_BYTES else record


async def publish_rejects(publisher: Publisher, records: Sequence[OutgoingRecord]) -> None:
    """A bad message must not stop the good ones. So a reject is cut until its topic takes it, or else reported."""
    lost = []
    while refusals := await publisher.attempt(records):
        records = []
        for record, error in refusals:
            if error.code() in TOO_LARGE and record.value:
                records.append(_cut(record, len(record.value) // 2))
            else:
                lost.append((record, error))
    if lost:
        record, error = lost[0]
        origin = {name: text.decode() for name, text in (record.headers or {}).items()}
        report(
            "rejects_lost",
            f"The topic {record.topic} refused {len(lost)} reject(s): {error.str()}. The first is offset "
            + "{offset} of partition {partition} of {topic}, rejected for its {reason}".format_map(origin),
        )


def _cut(record: OutgoingRecord, size: int) -> OutgoingRecord:
    headers = {"truncated_from": b"%d" % len(record.value), **(record.headers or {})}
    return record._replace(value=record.value[:size], headers=headers)
