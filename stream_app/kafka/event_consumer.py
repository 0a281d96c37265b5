"""Reading a topic of events without joining a group, so that watching changes nothing for other consumers."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from detectors.core.errors import OutvoteError
from detectors.core.events import Event
from detectors.problems.events import ProblemEvent
from stream_app.access.connection import KafkaConnection

# Seconds to wait for events, or for their topic, before looking up.
POLL_SECONDS = 0.2
# Seconds of quiet after which to make sure that Kafka is still there: an outage must not pass for calm.
SUSPICIOUS_QUIET = 10

Notify = Callable[[str], object]
Told = TypeVar("Told", Event, ProblemEvent)


class Watcher(Generic[Told]):
    """The events of a topic, from its start or from now. It need not exist yet. `notify` is told of trouble."""

    def __init__(self, consumer: AIOKafkaConsumer, topic: str, notify: Notify, kind: type[Told]) -> None:
        self._consumer = consumer
        self._topic = topic
        self._notify = notify
        self._decode: Callable[[bytes], Told] = msgspec.json.Decoder(kind).decode

    async def attach(self) -> bool:
        """Follow every partition of the topic, if there is one, and fix where each starts."""
        if self._topic not in await self._topics():
            return False
        # With no group, a subscription assigns every partition, also those that are added later.
        self._consumer.subscribe([self._topic])
        while not self._consumer.assignment():
            await asyncio.sleep(POLL_SECONDS / 10)
        return True

    async def _topics(self) -> set[str]:
        try:
            return await self._consumer.topics()
        except KafkaError:
            # A broker hangs up when a login expires. The client logs in anew, but does not retry this call.
            return await self._consumer.topics()

    async def skip_to_end(self) -> None:
        await self._consumer.seek_to_end()

    async def caught_up(self) -> bool:
        ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
        return all([await self._consumer.position(partition) >= end for partition, end in ends.items()])

    async def poll(self, seconds: float = POLL_SECONDS) -> list[Told]:
        """What has arrived, oldest first."""
        if not self._consumer.subscription() and not await self.attach():
            await asyncio.sleep(seconds)
            return []
        events = []
        for partition, records in (await self._consumer.getmany(timeout_ms=seconds * 1000)).items():
            for record in records:
                try:
                    events.append(self._decode(record.value or b""))
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    self._notify(f"Skipped {_place(partition, record.offset)}, which is not an event: {error}")
        # By the second, as the text of a time with a fraction sorts before that of the whole second.
        return sorted(events, key=lambda event: event.timestamp[:19])


@asynccontextmanager
async def open_watcher(
    connection: KafkaConnection, topic: str, kind: type[Told], notify: Notify, from_beginning: bool = False
) -> AsyncIterator[Watcher[Told]]:
    with connection.explained(f"serve the topic {topic}"):
        async with AIOKafkaConsumer(**connection.aiokafka_options(), auto_offset_reset="earliest") as consumer:
            watcher = Watcher(consumer, topic, notify, kind)
            if await watcher.attach():
                if not from_beginning:
                    await watcher.skip_to_end()
                notify(f"Watching the topic {topic} at {connection.kafka}")
            else:
                notify(f"Waiting for the topic {topic} at {connection.kafka}, which `outvote serve` creates")
            yield watcher


async def follow(
    connection: KafkaConnection,
    topic: str,
    kind: type[Told],
    show: Callable[[list[Told]], object],
    notify: Notify,
    from_beginning: bool = False,
    count: int | None = None,
    idle: float | None = None,
    wanted: Callable[[Told], object] = bool,
) -> None:
    """Show the `wanted` events until there have been `count` of them, or none for `idle` seconds."""
    async with open_watcher(connection, topic, kind, notify, from_beginning) as watcher:
        shown = 0
        heard = checked = time.monotonic()
        while shown != count:
            events = list(filter(wanted, await watcher.poll()))[: None if count is None else count - shown]
            if events:
                show(events)
                shown += len(events)
                heard = checked = time.monotonic()
            elif idle is not None and time.monotonic() - heard >= idle:
                await asyncio.to_thread(connection.check)
                if await watcher.caught_up():
                    return
            elif time.monotonic() - checked >= SUSPICIOUS_QUIET:
                try:
                    await asyncio.to_thread(connection.check)
                except OutvoteError as error:
                    notify(str(error))
                checked = time.monotonic()


def _place(partition: TopicPartition, offset: int) -> str:
    return f"offset {offset} of {partition.topic}-{partition.partition}"
