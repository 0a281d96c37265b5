"""Where to go on in logs that may have been deleted or cut short since they were last read."""

from collections.abc import Mapping

from stream_app.access.admin import Topic
from stream_app.kafka.messages import Position, TopicPartition
from stream_app.kafka.topics import Topics
from stream_app.monitoring.faults import report


def resume(
    stored: Mapping[TopicPartition, Position], extents: Mapping[TopicPartition, range], topics: Topics
) -> dict[TopicPartition, int]:
    """An offset for each log in `extents`. One with nothing stored is read from its start."""
    return {
        at: _checked(at, stored[at], topics[at.topic], extent) if at in stored else extent.start
        for at, extent in extents.items()
    }


def _checked(at: TopicPartition, stored: Position, topic: Topic, extent: range) -> int:
    """The stored offset if the log still holds it, and otherwise the log's first, with a report of why."""
    if topic.replaces(stored.topic_id):
        report("topic_recreated", f"Reading {at} from its start, as the topic was deleted and created again")
    elif stored.offset < extent.start:
        report("offsets_lost", f"Kafka deleted offsets {stored.offset} to {extent.start - 1} of {at} unread")
    elif stored.offset > extent.stop:
        report("offsets_lost", f"The log of {at} ends at {extent.stop}, before {stored.offset}: reading it again")
    else:
        return stored.offset
    return extent.start
