"""The notify stage. It runs beside the correlator, which knows of any backlog, and reads the whole problems topic."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from detectors.core.durations import MINUTE, SECOND, parse_duration
from detectors.core.points import NEVER
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent
from stream_app.checkpoints.checkpointer import Owned
from stream_app.checkpoints.stage import VERIFY_SECONDS
from stream_app.checkpoints.store import Fenced
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.correlate.stage import Progress
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import Position, Slice, TopicPartition
from stream_app.kafka.offsets import resume
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import report
from stream_app.notify.backlog import Backlog
from stream_app.notify.channels import open_channel
from stream_app.notify.channels.alertmanager import LIFETIME
from stream_app.notify.sender import Sender
from stream_app.notify.state import Keeper, State, StateCheckpointer
from stream_app.receivers import by_name
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment, Stage

ATTEND_EVERY = MINUTE
LONG_ABSENCE = LIFETIME - 10 * MINUTE  # after which Alertmanager may have let the open alerts expire
FINISH_SECONDS = 3

_decode = msgspec.json.Decoder(ProblemEvent).decode


class Notify(Stage):
    """Its work is brief, and is all done in the event loop."""

    fetch_bytes = 1 << 20
    max_wait = SECOND // 4

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        super().__init__(config, "notify", [config.evidence_topic])
        self._config, self._checkpointer = config, StateCheckpointer(config, redis)
        self._receivers = by_name(config.notify)
        self._channels = {name: open_channel(name, each, config) for name, each in self._receivers.items()}
        self._owned: Owned[State] | None = None
        self._senders: list[Sender] = []
        metrics.NOTIFIES_ALERTMANAGER.set(
            any(each.alertmanager and not (each.match or each.fallback) for each in config.notify)
        )
        for name in self._receivers:
            for outcome in "sent", "failed", "dropped":
                metrics.NOTIFICATIONS.labels(name, outcome)

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        before, self._owned = self._owned, None
        if TopicPartition(self._config.evidence_topic, 0) not in assignment.partitions:
            return {}
        owned = self._owned = await self.executor.run(self._checkpointer.claim, 0, before, False)
        state, topic = owned.state, assignment.topics[self._config.problems_topic]
        stored = {TopicPartition(topic.name, at): Position(to, state.topic_id) for at, to in state.offsets.items()}
        offsets = resume(stored, await assignment.extents(assignment.topics.partitions(topic.name)), assignment.topics)
        state.topic_id, state.offsets = topic.id, {at.partition: offset for at, offset in offsets.items()}

        self._state, self._keeper = state, Keeper(self._checkpointer, owned)
        self._backlog = Backlog(parse_duration(self._config.hold), now())
        self._outboxes = {name: state.ledger.outboxes[each.key] for name, each in self._receivers.items()}
        self._senders = [Sender(name, self._channels[name], box, self._keeper) for name, box in self._outboxes.items()]
        # What was open before a long absence may be over, and must not be raised again until that is known.
        busy = any(outbox.open or outbox.waiting for outbox in self._outboxes.values())
        self._quiet_until = now() if busy and now() - state.attended > LONG_ABSENCE else NEVER
        return offsets

    def follow(self, progress: Progress) -> None:
        self._backlog.follow(progress, now())

    def read(self, fetch: Fetch) -> None:
        """Queue what the receivers are to be told. The agent waits neither for them nor for Redis."""
        ledger, backlog, time, changed = self._state.ledger, self._backlog, now(), False
        for piece in fetch.slices:
            for event, recorded in _events(piece):
                changed |= ledger.read(event, recorded, time)
            self._state.offsets[piece.partition.partition] = piece.messages.end
        if (open_problems := backlog.read(min(piece.as_of for piece in fetch.slices))) is not None:
            changed |= ledger.compare(open_problems, backlog.cleared, time)
        if ledger.announce(backlog.is_current, time) or changed:
            self._keeper.note_change()
            self._give_up(time)
            for sender in self._senders:
                sender.wake()

    async def watch(self) -> None:
        if not self._owned:
            return
        while self._backlog.cleared < self._quiet_until:
            await asyncio.sleep(self.max_wait / SECOND)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._attend())
                for sender in self._senders:
                    tasks.create_task(sender.run())
        except* Fenced as raised:
            raise Fenced("Another worker has claimed the notifier") from raised

    async def hand_over(self) -> None:
        senders, self._senders = self._senders, []
        if senders:
            await asyncio.gather(*(sender.finish(FINISH_SECONDS) for sender in senders))
            with suppress(Fenced):
                await self._keeper.save()

    async def update_metrics(self) -> None:
        for name in self._receivers:
            waiting = self._outboxes[name].waiting.values() if self._senders else ()
            oldest = min((messages[0].queued for messages in waiting), default=None)
            metrics.WAITING_NOTIFICATIONS.labels(name).set(sum(map(len, waiting)))
            metrics.NOTIFICATION_AGE.labels(name).set((now() - oldest) / SECOND if oldest else 0)

    async def _attend(self) -> None:
        while True:
            if now() - self._state.attended > ATTEND_EVERY:
                self._state.attended = now()
                self._keeper.note_change()
                self._give_up(now())
            await self._keeper.save()
            await asyncio.sleep(VERIFY_SECONDS)

    def _give_up(self, time: int) -> None:
        for name, outbox in self._outboxes.items():
            if dropped := outbox.give_up(time):
                metrics.NOTIFICATIONS.labels(name, "dropped").inc(dropped)
                report("notifications_dropped", f"Giving up {dropped} message(s) to {name}, on problems that are over")


def _events(piece: Slice) -> Iterator[tuple[ProblemEvent, int]]:
    """With the times of their records. Others may write to this topic, so what is no event is passed over."""
    messages = piece.messages
    for value, offset, recorded in zip(messages.values, messages.offsets, messages.times.tolist(), strict=True):
        try:
            event = _decode(value or b"")
            for text in event.started, event.timestamp:
                parse_iso(text)
        except (msgspec.DecodeError, ValueError) as error:
            report("block_corrupt", f"Passing over offset {offset} of {piece.partition}, which is no event: {error}")
        else:
            yield event, recorded
