"""Describing and creating topics."""

import time
import uuid
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicCollection, Uuid
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from detectors.core.errors import OutvoteError

ANSWER_SECONDS = 10.0
TOPIC_SECONDS = 60.0  # topics of many partitions take a while to get their leaders
NO_ID = str(uuid.UUID(int=0))
"""Of every topic, on a broker older than 2.8 and on some that only speak Kafka's protocol."""


class Topic(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    id: str  # Kafka gives a topic a new one when it is created again
    partitions: int

    def source(self, partition: int) -> str:
        """The name of a partition in blocks and checkpoints, within which an offset never repeats."""
        return f"{self.name}/{partition}/{self.id[:8]}"

    def replaces(self, earlier_id: str) -> bool:
        """Whether it is known not to be the topic that had this id. Tools that reset offsets store none."""
        return self.id != earlier_id and not {self.id, earlier_id} & {NO_ID, ""}


class Admin:
    """Its methods block. They raise `OutvoteError` for what Kafka refuses, and `KafkaException` if it fails."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._client, self._address = AdminClient(options), options["bootstrap.servers"]

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those that exist."""
        self._client.poll(0)  # drops the client's reports, which would pile up, and lets it ask for a token
        answers = self._client.describe_topics(TopicCollection(list(names)), request_timeout=ANSWER_SECONDS)
        absent = KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_EXCEPTION, KafkaError.LEADER_NOT_AVAILABLE
        found = {
            name: self._result(answer, f"describe the topic {name!r}", *absent) for name, answer in answers.items()
        }
        return {
            name: Topic(name, _spelled(each.topic_id), len(each.partitions)) for name, each in found.items() if each
        }

    def ensure(self, name: str, partitions: int = -1, configs: Mapping[str, str] | None = None) -> Topic:
        """Create a topic unless it exists. -1 is the broker's default number of partitions."""
        # Looking first lets a user who may not create topics use those that exist.
        if found := self.describe([name]):
            return found[name]
        wanted = NewTopic(name, partitions, config=dict(configs or {}))
        answer = self._client.create_topics([wanted], request_timeout=TOPIC_SECONDS)[name]
        self._result(answer, f"create the topic {name!r}", KafkaError.TOPIC_ALREADY_EXISTS)
        return self._wait_for(name, 1)

    def grow(self, name: str, partitions: int) -> Topic:
        answer = self._client.create_partitions([NewPartitions(name, partitions)], request_timeout=TOPIC_SECONDS)[name]
        self._result(answer, f"add partitions to the topic {name!r}", KafkaError.INVALID_PARTITIONS)
        return self._wait_for(name, partitions)

    def _wait_for(self, name: str, partitions: int) -> Topic:
        deadline = time.monotonic() + TOPIC_SECONDS
        while not (topic := self.describe([name]).get(name)) or topic.partitions < partitions:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"the topic {name} did not appear"))
            time.sleep(0.05)
        return topic

    def _result(self, answer: Future[Any], doing: str, *harmless: int) -> Any:
        """None for a `harmless` error, such as that another worker was quicker."""
        try:
            return answer.result()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in harmless:
                return None
            if error.code() < 0 or error.code() in (KafkaError.REQUEST_TIMED_OUT, KafkaError.NOT_CONTROLLER):
                raise
            raise OutvoteError(
                f"Kafka at {self._address} refused to {doing}: {error.str()}. "
                "Check its name and this user's rights, or have it done by someone who may"
            ) from None


def _spelled(topic_id: Uuid | None) -> str:
    if topic_id is None:
        return NO_ID
    high, low = topic_id.get_most_significant_bits() % 2**64, topic_id.get_least_significant_bits() % 2**64
    return str(uuid.UUID(int=high << 64 | low))
