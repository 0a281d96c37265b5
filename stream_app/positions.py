"""Where to go on in a log that may have been deleted or cut short since it was last read."""

from aiokafka import TopicPartition

from stream_app.driver import Position
from stream_app.faults import report
from stream_app.topics import Topic


def resume(partition: TopicPartition, stored: Position, topic: Topic, extent: range) -> int:
    """The stored offset if the log still holds it, and otherwise the log's first, with a report of why."""
    where = f"partition {partition.partition} of {topic.name}"
    # Tools that reset a group's offsets store no id.
    if stored.topic_id and stored.topic_id != topic.id:
        report(
            "topic_recreated", f"The topic {topic.name} was deleted and created again: reading {where} from its start"
        )
    elif stored.offset < extent.start:
        report("offsets_lost", f"Kafka deleted offsets {stored.offset} to {extent.start - 1} of {where} unread")
    elif stored.offset > extent.stop:
        report("offsets_lost", f"The log of {where} ends at {extent.stop}, before {stored.offset}: reading it again")
    else:
        return stored.offset
    return extent.start
