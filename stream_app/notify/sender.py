"""Emptying one receiver's outbox, with retries. Each receiver has a sender, so none waits for another."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from stream_app.monitoring import metrics
from stream_app.notify.channels import Channel, Undelivered
from stream_app.notify.messages import Message
from stream_app.notify.outbox import Outbox
from stream_app.notify.state import Keeper

FIRST_PAUSE_SECONDS = 0.5  # doubled after each further failure in a row
REMIND_SECONDS = 300  # between lines in the log on one lasting failure

log = logging.getLogger(__name__)


class Sender:
    def __init__(self, name: str, channel: Channel, outbox: Outbox, keeper: Keeper) -> None:
        self._name, self._channel, self._outbox, self._keeper = name, channel, outbox, keeper
        self._attempts = Counter[str]()  # by message, those that failed
        self._news, self._under_way = asyncio.Event(), set[asyncio.Task[Undelivered | None]]()
        self._told_at: float | None = None

    def wake(self) -> None:
        if any(message.id not in self._attempts for message in self._outbox.heads()):
            self._news.set()

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_sending())
            if self._channel.resend_seconds:
                tasks.create_task(self._keep_resending(self._channel.resend_seconds))

    async def finish(self, seconds: float) -> None:
        """After `run`. A message that is under way gets so long to be answered, so that it need not be repeated."""
        if self._under_way:
            for task in (await asyncio.wait(self._under_way, timeout=seconds))[1]:
                task.cancel()
        await self._channel.close()

    async def _keep_sending(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            self._news.clear()
            if not (message := self._next()):
                await self._news.wait()
                continue
            # Whoever takes over must know of each page that was sent, to resolve it.
            await self._keeper.save()
            sending = asyncio.create_task(self._send(message))
            self._under_way.add(sending)
            sending.add_done_callback(self._under_way.discard)
            if failure := await asyncio.shield(sending):
                await asyncio.sleep(failure.retry_after)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), pause)
                pause = min(2 * pause, self._channel.longest_pause_seconds)
            else:
                pause = FIRST_PAUSE_SECONDS
                await self._keeper.save()

    def _next(self) -> Message | None:
        """The one that has failed least, so that a message which is always refused holds up no other."""
        heads = list(self._outbox.heads())
        self._attempts = Counter({each.id: self._attempts[each.id] for each in heads if each.id in self._attempts})
        return min(heads, key=lambda message: self._attempts[message.id], default=None)

    async def _send(self, message: Message) -> Undelivered | None:
        if self._channel.wants(message):
            try:
                await self._channel.send(message)
            except Undelivered as failure:
                self._attempts[message.id] += 1
                return self._failed(failure)
            metrics.NOTIFICATIONS.labels(self._name, "sent").inc()
            log.info("Told %s that problem %s %s", self._name, message.notification.problem, message.event)
            self._told_at = None
        self._outbox.acknowledge(message)
        self._keeper.note_change()
        return None

    async def _keep_resending(self, seconds: float) -> None:
        while True:
            await self._keeper.save()  # a worker that has been replaced must not raise what has since resolved
            try:
                await self._channel.resend(list(self._outbox.open.values()))
            except Undelivered as failure:
                self._failed(failure)
            await asyncio.sleep(seconds)

    def _failed(self, failure: Undelivered) -> Undelivered:
        metrics.NOTIFICATIONS.labels(self._name, "failed").inc()
        if self._told_at is None or time.monotonic() - self._told_at > REMIND_SECONDS:
            self._told_at = time.monotonic()
            log.warning("The receiver %s is failing, and will be retried: %s", self._name, failure)
        return failure
