"""Writing a stage's records to Kafka, in order, and knowing that they are there."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from detectors.core.durations import SECOND
from stream_app.access.connection import KafkaConnection, KafkaRefused
from stream_app.kafka.messages import OutgoingRecord
from stream_app.monitoring.faults import RETRY_SECONDS

IN_FLIGHT = 50_000  # records, which is within the client's queue
FLUSH_SECONDS = 0.5

_OPTIONS = {
    "message.timeout.ms": 0,  # retry in order until Kafka is back; /healthz tells of a wait that is too long
    "queue.buffering.max.kbytes": 2**31 - 1,
    "topic.metadata.propagation.max.ms": SECOND,
}
# A topic is gone, which the worker creates again, or the producer has lost track of its sequence.
_START_AGAIN = {
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER,
    KafkaError._FATAL,
    KafkaError._PURGE_QUEUE,
}
TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}

Refusal = tuple[OutgoingRecord, KafkaError]


class Publisher:
    def __init__(self, connection: KafkaConnection, name: str) -> None:
        self._connection, self._name = connection, name
        self._producer: Producer | None = None
        self._thread, self._closed = ThreadPoolExecutor(1, "publisher"), threading.Event()

    def close(self) -> None:
        """Give up what Kafka has not acknowledged."""
        self._closed.set()

    async def publish(self, records: Sequence[OutgoingRecord]) -> None:
        """Return once Kafka has acknowledged every record."""
        for record, error in await self.attempt(records):
            raise KafkaRefused(
                f"Kafka at {self._connection.kafka} refused a record of {len(record.value):,} bytes "
                f"for the topic {record.topic}: {error.str()}"
            )

    async def attempt(self, records: Sequence[OutgoingRecord]) -> list[Refusal]:
        """Return once Kafka has acknowledged or refused every record."""
        if not records:
            return []
        return await asyncio.wrap_future(self._thread.submit(lambda: list(self._refusals(records))))

    def _refusals(self, records: Sequence[OutgoingRecord]) -> Iterator[Refusal]:
        for start in range(0, len(records), IN_FLIGHT):
            refusals = self._send(records[start : start + IN_FLIGHT])
            for record, error in refusals:
                # A topic's limit is on a batch, so records that were refused together may fit one by one.
                yield from self._send([record]) if error.code() in TOO_LARGE and refusals[1:] else [(record, error)]

    def _send(self, records: Sequence[OutgoingRecord]) -> list[Refusal]:
        while True:
            if self._producer is None:
                self._producer = self._connection.producer(self._name, _OPTIONS)
            with suppress(KafkaException):  # a fatal error of this producer
                refusals = self._send_once(self._producer, records)
                if not any(error.code() in _START_AGAIN for _, error in refusals):
                    return refusals
            self._producer = None
            if self._closed.wait(RETRY_SECONDS):
                raise asyncio.CancelledError

    def _send_once(self, producer: Producer, records: Sequence[OutgoingRecord]) -> list[Refusal]:
        refusals: list[Refusal] = []

        def delivered(record: OutgoingRecord, error: KafkaError | None, _: Message | None = None) -> None:
            if error:
                refusals.append((record, error))

        for record in records:
            topic, value, key, partition, headers = record
            try:
                chosen = -1 if partition is None else partition
                producer.produce(topic, value, key, chosen, partial(delivered, record), headers=headers)
            except KafkaException as error:
                delivered(record, error.args[0])
        while producer.flush(FLUSH_SECONDS):
            if self._closed.is_set():
                raise asyncio.CancelledError
        return refusals
