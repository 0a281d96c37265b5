"""Records of the rejects topic: the bytes as they came, with their origin and the reason in headers."""

from stream_app.kafka.faust_driver import OutgoingRecord
from stream_app.wire.partitioner import MAX_RECORD_BYTES

MAX_DETAIL = 1000  # characters


def reject_record(
    topic: str, value: bytes, origin: tuple[str, int | str, int], reason: str, detail: str
) -> OutgoingRecord:
    """`origin` is a topic, a partition and an offset."""
    headers: dict[str, object] = {"reason": reason, "detail": detail[:MAX_DETAIL]}
    headers.update(zip(("topic", "partition", "offset"), origin, strict=True))
    if len(value) > MAX_RECORD_BYTES:
        headers["truncated_from"] = len(value)
    encoded = [(name, str(text).encode(errors="replace")) for name, text in headers.items()]
    return OutgoingRecord(topic, value[:MAX_RECORD_BYTES], headers=encoded)
