"""Where to go on in logs that may have been deleted or cut short since they were last read."""

from collections.abc import Mapping

from aiokafka import TopicPartition

from stream_app.kafka.faust_driver import Position
from stream_app.kafka.topics import Topics
from stream_app.monitoring.faults import report


def resume(
    stored: Mapping[TopicPartition, Position], extents: Mapping[TopicPartition, range], topics: Topics, latest: bool
) -> dict[TopicPartition, int]:
    """An offset for each log in `extents`. One with nothing stored is read from its start or, if `latest`, its end."""
    positions = {partition: extent.stop if latest else extent.start for partition, extent in extents.items()}
    for partition in extents.keys() & stored.keys():
        positions[partition] = _checked(partition, stored[partition], topics[partition.topic].id, extents[partition])
    return positions


def _checked(partition: TopicPartition, stored: Position, topic_id: str, extent: range) -> int:
    """The stored offset if the log still holds it, and otherwise the log's first, with a report of why."""
    where = f"partition {partition.partition} of {partition.topic}"
    # Tools that reset a group's offsets store no id.
    if stored.topic_id and stored.topic_id != topic_id:
        report("topic_recreated", f"Reading {where} from its start, as the topic was deleted and created again")
    elif stored.offset < extent.start:
        report("offsets_lost", f"Kafka deleted offsets {stored.offset} to {extent.start - 1} of {where} unread")
    elif stored.offset > extent.stop:
        report("offsets_lost", f"The log of {where} ends at {extent.stop}, before {stored.offset}: reading it again")
    else:
        return stored.offset
    return extent.start
