"""Whole fetches inside a Faust app. Every use of a private name of Faust is in this module.

Faust's own driver makes an event of each message, which costs a hundred times the scoring. It also acknowledges an
event whose agent has failed, and only logs a send that has. Here one event is a fetch, an offset is committed once the
agent has called `finish`, and the agents send through a `Publisher`.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import faust
import mode
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, Message

from stream_app.config import WorkerConfig
from stream_app.kafka.group import ConsumerGroup
from stream_app.kafka.messages import Slice, TopicPartition

COMMIT_SECONDS = 1.0  # what ingest repeats after a crash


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


class _Membership(mode.Service):
    """Stands in for Faust's consumer thread."""

    def __init__(self, app: "App", **options: Any) -> None:
        super().__init__(**options)
        self._app = app
        self.group = ConsumerGroup(app.config, self._on_assigned, app.on_partitions_revoked.send)

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.group.join(set(topics) - self._app.read_whole).add_done_callback(self._on_ended)

    async def on_stop(self) -> None:
        await self.group.leave()

    async def _on_assigned(self, assigned: set[TopicPartition]) -> None:
        whole = {TP(topic, 0) for topic in self._app.read_whole}
        await self._app.topics.on_partitions_assigned({TP(*partition) for partition in assigned} | whole)
        await self._app.on_partitions_assigned.send(assigned)

    def _on_ended(self, membership: asyncio.Future[None]) -> None:
        if error := membership.exception():
            self._crashing = asyncio.create_task(self._app.crash(error))

    @mode.Service.timer(COMMIT_SECONDS)
    async def _commit(self) -> None:
        await self.group.commit()


class _Consumer(stock.Consumer):
    def _new_consumer_thread(self) -> Any:
        return _Membership(self.app, loop=self.loop, beacon=self.beacon)  # type: ignore[arg-type]

    async def verify_all_partitions_active(self) -> None:
        """Faust's check reads its own fetcher. /healthz does this job."""


class _Transport(stock.Transport):
    Consumer = _Consumer


class _AgentsOnly(BootStrategy):
    enable_sensors = False
    enable_kafka_producer = False

    def tables(self) -> list[mode.ServiceT]:
        return []


class App(faust.App):
    BootStrategy = _AgentsOnly

    def __init__(self, config: WorkerConfig) -> None:
        self.config, self.read_whole = config, set[str]()
        super().__init__(
            config.name,
            broker=[f"kafka://{address}" for address in config.bootstrap_servers],
            broker_client_id=config.name,
            agent_supervisor=mode.CrashingSupervisor,
            stream_wait_empty=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

    @property
    def group(self) -> ConsumerGroup:
        return self.consumer._thread.group  # type: ignore[attr-defined]

    def fetches(self, *topics: str) -> faust.TopicT:
        """A channel for an agent, whose events are each a `Fetch` of these topics."""
        return self.topic(*topics, schema=_WholeFetches(), acks=False)

    def whole_fetches(self, topic: str) -> faust.TopicT:
        """As `fetches`, for a topic that the group does not divide. A fetch begins with its first partition."""
        self.read_whole.add(topic)
        return self.fetches(topic)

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
