"""Membership of the consumer group: which partitions are this worker's, and their committed offsets."""

import asyncio
import queue
import threading
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from detectors.core.durations import SECOND, parse_duration
from stream_app.access.connection import REQUEST_SECONDS, KafkaRefused, checked
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import Position, TopicPartition

HEARTBEATS = 10  # per session timeout; a heartbeat is also how a worker hears of a rebalance
HANDOVER_TIMEOUT = 30 * SECOND  # for each worker to save its shards
POLL_SECONDS = 0.05

_REFUSALS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.GROUP_MAX_SIZE_REACHED,
}

Result = TypeVar("Result")
Listener = Callable[[set[TopicPartition]], Coroutine[Any, Any, None]]


class ConsumerGroup:
    """The member fetches nothing. It lives in a thread of its own, as a rebalance waits there for the listeners."""

    def __init__(self, config: WorkerConfig, on_assigned: Listener, on_revoked: Listener) -> None:
        self._config, self._on_assigned, self._on_revoked = config, on_assigned, on_revoked
        self.durable: dict[TopicPartition, Position] = {}  # how far the agents have finished
        self._committed: dict[TopicPartition, Position] = {}
        self._assigned: set[TopicPartition] = set()
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._leaving, self._rejoining = threading.Event(), threading.Event()
        self._ended: Future[None] | None = None

    def join(self, topics: Collection[str]) -> asyncio.Future[None]:
        """The result ends with the membership, and holds what ended it."""
        self._loop, self._ended = asyncio.get_running_loop(), Future()
        threading.Thread(target=_fulfil, args=(self._ended, lambda: self._stay(list(topics))), daemon=True).start()
        return asyncio.wrap_future(self._ended)

    async def leave(self) -> None:
        self._leaving.set()
        if self._ended:
            await asyncio.wait([asyncio.wrap_future(self._ended)])

    def rejoin(self) -> None:
        """Have the assignment revoked and given afresh."""
        self._rejoining.set()

    async def committed(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Position]:
        asked = [confluent_kafka.TopicPartition(*at) for at in partitions]
        stored = checked(await self._call(lambda: self._member.committed(asked, REQUEST_SECONDS)))
        return {
            TopicPartition(each.topic, each.partition): Position(each.offset, each.metadata or "")
            for each in stored
            if each.offset >= 0
        }

    async def store(self, positions: Mapping[TopicPartition, Position]) -> None:
        """Commit these, whoever's they are."""
        offsets = [confluent_kafka.TopicPartition(*at, *position) for at, position in positions.items()]
        checked(await self._call(lambda: self._member.commit(offsets=offsets, asynchronous=False)))

    async def commit(self) -> None:
        """Commit what is `durable`. A failure costs only repeated work, so the next commit makes up for it."""
        news = {at: to for at, to in self.durable.items() if at in self._assigned and self._committed.get(at) != to}
        if news:
            with suppress(KafkaException, TimeoutError):
                await asyncio.wait_for(self.store(news), REQUEST_SECONDS)
                self._committed |= news

    def _call(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((future, work))
        return asyncio.wrap_future(future)

    # The rest runs in the member's thread.

    def _stay(self, topics: list[str]) -> None:
        session = parse_duration(self._config.session_timeout)
        self._member = self._config.consumer(
            self._config.name,
            {
                "partition.assignment.strategy": "roundrobin",
                "session.timeout.ms": session,
                "heartbeat.interval.ms": session // HEARTBEATS,
                "max.poll.interval.ms": session + HANDOVER_TIMEOUT,
                "coordinator.query.interval.ms": 2 * SECOND,  # a frozen coordinator does not say that it was replaced
            },
        )
        self._member.subscribe(topics, on_assign=self._assign, on_revoke=self._revoke)
        while not self._leaving.is_set():
            if self._rejoining.is_set():
                self._rejoining.clear()
                self._member.unsubscribe()
                self._member.subscribe(topics, on_assign=self._assign, on_revoke=self._revoke)
            notice = self._member.poll(0)
            if notice is not None and (notice.error().fatal() or notice.error().code() in _REFUSALS):
                raise KafkaRefused(
                    f"Kafka at {self._config.kafka} refused this worker for the group {self._config.name}: "
                    + notice.error().str()
                )
            self._serve_a_call()
        self._member.close()

    def _assign(self, member: confluent_kafka.Consumer, partitions: list[confluent_kafka.TopicPartition]) -> None:
        member.assign([])
        self._rejoining.clear()
        self._assigned, self._committed = {TopicPartition(each.topic, each.partition) for each in partitions}, {}
        self._tell(self._on_assigned)

    def _revoke(self, *_: object) -> None:
        self._tell(self._on_revoked)
        self._assigned = set()

    def _tell(self, listener: Listener) -> None:
        if not self._leaving.is_set():
            told = asyncio.run_coroutine_threadsafe(listener(self._assigned), self._loop)
            while not (told.done() or self._leaving.is_set()):
                self._serve_a_call()
            if told.done():
                told.result()

    def _serve_a_call(self) -> None:
        with suppress(queue.Empty):
            _fulfil(*self._calls.get(timeout=POLL_SECONDS))


def _fulfil(future: Future[Result], work: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
