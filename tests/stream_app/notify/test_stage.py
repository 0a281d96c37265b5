"""The notify stage on a real Redis, with made-up fetches in place of Kafka's."""

import asyncio
import json
import time
import uuid
from contextlib import asynccontextmanager

import msgspec
import numpy as np
import pytest

from detectors.core.durations import HOUR, MINUTE, SECOND
from detectors.core.events import rfc3339
from outvote.local import Redis
from stream_app.access.admin import Topic
from stream_app.checkpoints.store import Fenced
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.correlate.stage import Progress
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import Messages, Slice, TopicPartition
from stream_app.notify import stage as stage_module
from stream_app.notify.stage import Notify
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment
from tests.stream_app.notify.events import event
from tests.stream_app.notify.receivers import Sink
from tests.support.deployment import PATIENCE
from training.store.registry import connect

PROBLEMS = TopicPartition("problems", 0)


class OneTopic:
    def __getitem__(self, name):
        return Topic(name, "an id", 1)

    def partitions(self, name):
        return [PROBLEMS]


def settings(redis_url, *receivers):
    return WorkerConfig(name=uuid.uuid4().hex, redis=redis_url, notify=list(receivers))


@asynccontextmanager
async def running(config):
    async def extents(partitions):
        return dict.fromkeys(partitions, range(100))

    stage = Notify(config, RedisCalls(connect(config.redis), config.name))
    await stage.assign(Assignment([TopicPartition(config.evidence_topic, 0)], {}, extents, OneTopic(), None, None))
    stage.watching = asyncio.create_task(stage.watch())
    try:
        yield stage
    finally:
        stage.watching.cancel()
        await asyncio.wait([stage.watching])
        await stage.hand_over()


def read(stage, *events):
    """To the end of the topic. Events that are not yet encoded are made to be of this moment."""
    values = [
        each
        if isinstance(each, bytes)
        else msgspec.json.encode(msgspec.structs.replace(each, timestamp=rfc3339(now())))
        for each in events
    ]
    messages = Messages(values, np.arange(len(values)), np.full(len(values), now()), len(values))
    stage.read(Fetch([Slice(PROBLEMS, messages, 0, now() + SECOND)]))


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


def told(sink):
    return [(each["event"], each["problem"]) for each in sink.documents()]


def test_a_refused_page_and_a_bad_record_hold_up_no_other_and_the_page_is_not_lost(redis_url):
    async def run():
        config = settings(redis_url, {"webhook": sink.url})
        async with running(config) as stage:
            read(stage, event("refused"), b"no event", event("bad time", started="soon"), event("first"))
            await until(lambda: len(sink.requests) >= 3)
            read(stage, event("second"))
            await until(lambda: len(sink.taken) == 2)
        sink.answer = lambda _: 200
        async with running(config):
            await until(lambda: len(sink.taken) == 3)

    with Sink(lambda request: 400 if b"refused" in request.body else 200) as sink:
        asyncio.run(run())
    assert told(sink) == [("opened", "first"), ("opened", "second"), ("opened", "refused")]


def test_of_a_backlog_that_comes_bit_by_bit_only_what_is_open_at_its_end_is_sent(redis_url):
    async def run():
        async with running(settings(redis_url, {"webhook": sink.url})) as stage:
            for events in [event("over"), event("open")], [event("over", "resolved")]:
                stage.follow(Progress(now() - HOUR, now() - HOUR, []))
                read(stage, *map(msgspec.json.encode, events))
            stage.follow(Progress(now() + MINUTE, now() - HOUR, [event("open")]))
            read(stage)
            await until(lambda: ("opened", "open") in told(sink))

    with Sink() as sink:
        asyncio.run(run())
    assert told(sink) == [("opened", "open")]


def test_a_receiver_that_asks_for_a_pause_gets_it(redis_url):
    times = []

    async def run():
        async with running(settings(redis_url, {"webhook": sink.url})) as stage:
            read(stage, event("first"), event("second"))
            await until(lambda: len(sink.taken) == 2)

    def answer(_):
        times.append(time.monotonic())
        return 200 if times[1:] else 429

    with Sink(answer, headers={"Retry-After": "1"}) as sink:
        asyncio.run(run())
    assert times[1] - times[0] >= 1


def test_a_worker_that_was_replaced_sends_nothing(redis_url):
    async def run():
        config = settings(redis_url, {"webhook": sink.url})
        async with running(config) as replaced, running(config):
            read(replaced, event("p"))
            with pytest.raises(Fenced):
                await asyncio.wait_for(replaced.watching, PATIENCE)

    with Sink() as sink:
        asyncio.run(run())
    assert sink.requests == []


@pytest.mark.servers
def test_pages_go_out_while_redis_is_down(tmp_path):
    async def run():
        async with running(settings(redis.url, {"webhook": sink.url})) as stage:
            redis.stop()
            read(stage, event("p"))
            await until(lambda: told(sink) == [("opened", "p")])

    with Sink() as sink, Redis(tmp_path) as redis:
        asyncio.run(run())


def test_after_a_long_absence_only_what_is_still_open_is_raised_again(redis_url, monkeypatch):
    def raised():
        return {
            alert["labels"]["problem"]
            for request in sink.taken
            for alert in json.loads(request.body)
            if "outcome" not in alert["annotations"]
        }

    async def run():
        config = settings(redis_url, {"alertmanager": sink.url})
        async with running(config) as stage:
            read(stage, event("over"), event("open"))
            await until(lambda: not any(box.waiting for box in stage._outboxes.values()))
        sink.taken.clear()
        monkeypatch.setattr(stage_module, "now", lambda: now() + HOUR)
        async with running(config) as stage:
            await asyncio.sleep(0.5)
            read(stage, event("over", "resolved"))
            stage.follow(Progress(now() + 2 * HOUR, now(), [event("open")]))
            stage.read(Fetch([Slice(PROBLEMS, Messages([], np.zeros(0), np.zeros(0), 1), 0, now() + 2 * HOUR)]))
            await until(raised)

    with Sink() as sink:
        asyncio.run(run())
    assert raised() == {"open"}
