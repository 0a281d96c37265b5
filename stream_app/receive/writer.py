"""Writing the points of many requests to Kafka, and telling each request when they are there."""

import asyncio
from collections import deque
from itertools import chain, islice, repeat

from confluent_kafka import KafkaError, KafkaException, Producer

from stream_app.access.connection import KafkaConnection, cause_of
from stream_app.formats.native import encode_points
from stream_app.monitoring.faults import Downtime
from stream_app.receive.errors import TryAgain
from stream_app.receive.translator import Batch

CLIENT = "outvote-receive"
# It outlasts a change of leader. A request may wait twice this, which is within the 30 s that Prometheus allows.
ACK_SECONDS = 10
IN_FLIGHT = 20_000  # points, which bounds the memory that their messages take

_OPTIONS = {
    # A call back for each point would cost as much as all the rest.
    "delivery.report.only.error": True,
    "compression.type": "lz4",
}


class Writer:
    """The requests that come while Kafka is being waited for are written together next, and share their fate."""

    def __init__(self, connection: KafkaConnection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self._producer: Producer | None = None
        self._errors: deque[KafkaError] = deque(maxlen=1)
        self._waiting: list[Batch] = []
        self._next: asyncio.Task[str | None] | None = None
        self._turn, self._downtime = asyncio.Lock(), Downtime("Kafka")

    async def write(self, batch: Batch) -> None:
        """Return once Kafka has acknowledged every point, or raise `TryAgain`."""
        if not batch.names:
            return
        self._waiting.append(batch)
        self._next = self._next or asyncio.create_task(self._write_waiting())
        if failure := await asyncio.shield(self._next):
            raise TryAgain(f"Kafka did not take the samples: {failure}")

    async def _write_waiting(self) -> str | None:
        async with self._turn:
            batches, self._waiting, self._next = self._waiting, [], None
            failure = await asyncio.to_thread(self._send, batches)
        self._downtime.begin(failure) if failure else self._downtime.end()
        return failure

    def _send(self, batches: list[Batch]) -> str | None:
        """Say what went wrong, if anything did."""
        try:
            self._produce(batches)
        except (KafkaException, BufferError, TimeoutError) as error:
            # With what it still holds, which the senders will send again.
            self._producer = None
            return cause_of(error)
        return None

    def _produce(self, batches: list[Batch]) -> None:
        if self._producer is None:
            errors = self._errors = deque(maxlen=1)
            options = _OPTIONS | {"on_delivery": lambda error, _: errors.append(error)}
            self._producer = self._connection.producer(CLIENT, options)
        keys = chain.from_iterable(batch.names for batch in batches)
        values = chain.from_iterable(
            encode_points(batch.names, batch.times, batch.values, batch.declared) for batch in batches
        )
        while chunk := list(islice(values, IN_FLIGHT)):
            deque(map(self._producer.produce, repeat(self._topic), chunk, keys), maxlen=0)
            if self._producer.flush(ACK_SECONDS):
                raise TimeoutError(f"no acknowledgement in {ACK_SECONDS} s")
            if self._errors:
                raise KafkaException(self._errors[0])
