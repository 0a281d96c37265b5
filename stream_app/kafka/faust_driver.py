"""Whole fetches inside a Faust app. Every use of a private name of Faust or aiokafka is in this module.

Faust's own driver makes an event of each message, which costs a hundred times the scoring. It also acknowledges an
event whose agent has failed, and only logs a send that has. Here one event is a fetch, an offset is committed once the
agent has called `finish`, and a failed send raises.
"""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import faust
import mode
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, Message

from detectors.core.durations import SECOND, parse_duration
from stream_app.config import WorkerConfig
from stream_app.kafka.fetching import Slice

COMMIT_SECONDS = 1.0  # what ingest repeats after a crash
HEARTBEATS = 10  # per session timeout; a heartbeat is also how a worker hears of a rebalance
REBALANCE_TIMEOUT = 30 * SECOND  # for each worker to save its shards
METADATA_AGE = 10 * SECOND  # how soon new partitions are assigned
SEND_SECONDS = 300  # a send that Kafka leaves unanswered for this long ends the worker
BATCH_BYTES = 256 << 10  # lets a storm of events leave in a few requests


class Position(NamedTuple):
    offset: int
    topic_id: str


class OutgoingRecord(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    headers: list[tuple[str, bytes]] | None = None


@dataclass(frozen=True)
class Fetch:
    """The value of an agent's event."""

    slices: list[Slice]
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    def finish(self) -> None:
        """Say that Kafka has acknowledged all that came of this fetch. No further one is delivered before."""
        self.finished.set()


class _WholeFetches(faust.Schema):
    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class ConsumerGroup(mode.Service, ConsumerRebalanceListener):
    """Membership of the consumer group. It stands in for Faust's consumer thread, and fetches nothing itself."""

    def __init__(self, app: "App", **options: Any) -> None:
        super().__init__(**options)
        self._app = app
        self.durable: dict[TopicPartition, Position] = {}
        self._committed: dict[TopicPartition, Position] = {}

    async def on_start(self) -> None:
        config = self._app.config
        session = parse_duration(config.session_timeout)
        self._member = AIOKafkaConsumer(
            **config.client_options(),
            client_id=config.name,
            group_id=config.name,
            enable_auto_commit=False,
            session_timeout_ms=session,
            heartbeat_interval_ms=session // HEARTBEATS,
            rebalance_timeout_ms=REBALANCE_TIMEOUT,
            metadata_max_age_ms=METADATA_AGE,
        )
        await self._member.start()

    async def on_stop(self) -> None:
        await self._member.stop()

    async def subscribe(self, topics: Iterable[str]) -> None:
        self._member.subscribe(set(topics), listener=self)

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self._tell(self._app.on_partitions_revoked, revoked)

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._member.pause(*assigned)
        self._committed.clear()
        await self._app.topics.on_partitions_assigned({TP(*partition) for partition in assigned})
        await self._tell(self._app.on_partitions_assigned, assigned)

    async def _tell(self, signal: Any, partitions: set[TopicPartition]) -> None:
        try:
            await signal.send(partitions)
        except Exception as error:  # aiokafka would only log it
            await self.crash(error)

    def rejoin(self) -> None:
        """Have the assignment revoked and given afresh."""
        self._member._coordinator.request_rejoin()

    async def committed(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Position]:
        stored = await self._member._coordinator.fetch_committed_offsets(partitions)
        return {partition: Position(*position) for partition, position in stored.items()}

    async def extents(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each log holds."""
        await self._member._client.force_metadata_update()
        first, end = await self._member.beginning_offsets(partitions), await self._member.end_offsets(partitions)
        return {partition: range(first[partition], end[partition]) for partition in partitions}

    async def commit(self) -> None:
        """A commit that fails costs only repeated work, so the next one is left to make up for it."""
        assigned = self._member.assignment()
        updates = {key: at for key, at in self.durable.items() if key in assigned and self._committed.get(key) != at}
        if updates:
            with suppress(errors.CommitFailedError, errors.IllegalStateError, TimeoutError):
                async with asyncio.timeout(5 * COMMIT_SECONDS):
                    await self._member.commit({key: OffsetAndMetadata(*at) for key, at in updates.items()})
                self._committed |= updates

    @mode.Service.timer(COMMIT_SECONDS)
    async def _stay(self) -> None:
        # aiokafka leaves the group unless it is polled, and keeps the group's errors for whoever asks.
        with self._member._subscription.fetch_context():
            self._member._coordinator.check_errors()
        await self.commit()


class _Consumer(stock.Consumer):
    def _new_consumer_thread(self) -> Any:
        return ConsumerGroup(self.app, loop=self.loop, beacon=self.beacon)  # type: ignore[arg-type]

    async def verify_all_partitions_active(self) -> None:
        """Faust's check reads its own fetcher. /healthz does this job."""


class _Producer(stock.Producer):
    def _settings_extra(self) -> dict[str, Any]:
        # Idempotence also makes aiokafka retry in order until the broker is back.
        return {**self.app.config.client_options(), "enable_idempotence": True}  # type: ignore[attr-defined]


class _Transport(stock.Transport):
    Consumer = _Consumer
    Producer = _Producer


class _WithoutTables(BootStrategy):
    enable_sensors = False

    def tables(self) -> list[mode.ServiceT]:
        return []


class App(faust.App):
    BootStrategy = _WithoutTables

    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        super().__init__(
            config.name,
            broker=[f"kafka://{address}" for address in config.bootstrap_servers],
            broker_client_id=config.name,
            agent_supervisor=mode.CrashingSupervisor,
            producer_max_batch_size=BATCH_BYTES,
            producer_request_timeout=SEND_SECONDS,
            stream_wait_empty=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

    @property
    def group(self) -> ConsumerGroup:
        return self.consumer._thread  # type: ignore[attr-defined]

    def fetches(self, *topics: str) -> faust.TopicT:
        """A channel for an agent, whose events are each a `Fetch` of these topics."""
        return self.topic(*topics, schema=_WholeFetches(), acks=False)

    async def deliver(self, fetch: Fetch) -> None:
        """Hand a fetch to its agent, and once that has finished it, let its offsets be committed."""
        topic, partition = fetch.slices[0].partition
        message = Message(topic, partition, 0, 0, 0, None, None, fetch, None, 0, 0)  # type: ignore[arg-type]
        message.generation_id = self.consumer_generation_id
        await self.topics.on_message(message)
        await fetch.finished.wait()
        durable = self.group.durable
        for piece in fetch.slices:
            durable[piece.partition] = durable[piece.partition]._replace(offset=piece.messages.end)

    async def publish(self, records: Iterable[OutgoingRecord]) -> None:
        """Return once Kafka has acknowledged every record."""
        send = self.producer.send
        receipts = [await send(topic, key, value, to, None, headers) for topic, value, key, to, headers in records]
        for receipt in receipts:
            await receipt

    async def on_start(self) -> None:
        await super().on_start()
        # With no tables there is no recovery, which is what lets a Faust app subscribe and its events flow.
        self.tables._tables_registered.set()  # type: ignore[attr-defined]
        self.flow_control.resume()

    async def _stop_consumer(self) -> None:
        """The worker has let its agents finish before it stops the app."""

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker, self)

    _new_producer_transport = _new_transport
