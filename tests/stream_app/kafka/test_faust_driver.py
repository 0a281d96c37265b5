"""The module that holds Faust's private names, on a real broker."""

import asyncio
import subprocess
import sys
import uuid
from contextlib import asynccontextmanager, suppress

import pytest

from stream_app.config import WorkerConfig
from stream_app.kafka.faust_driver import App, Fetch
from stream_app.kafka.messages import Position, Slice, TopicPartition
from tests.support.pipeline import as_messages

VALUES = [b"message %d" % number for number in range(500)]


@pytest.fixture
def config(kafka):
    config = WorkerConfig(kafka=kafka, name=uuid.uuid4().hex)
    config.ensure_topic(config.name, 1)
    return config


@asynccontextmanager
async def running(config, handle):
    app, assigned = App(config), asyncio.Event()

    @app.agent(app.fetches(config.name))
    async def agent(fetches):
        async for fetch in fetches:
            handle(fetch)

    @app.on_partitions_assigned.connect
    async def on_assigned(*_, **__):
        assigned.set()

    async with asyncio.timeout(60), app:
        await assigned.wait()
        yield app


def test_a_fetch_is_one_event_and_is_committed_only_if_its_agent_finishes(config):
    partition, seen = TopicPartition(config.name, 0), []

    def handle(fetch):
        seen.append(fetch.slices[0].messages.values)
        if len(seen) > 1:
            raise RuntimeError("the agent failed")
        fetch.finish()

    async def run():
        async with running(config, handle) as app:
            app.group.durable[partition] = Position(0, "an id")
            await app.deliver(Fetch([Slice(partition, as_messages(VALUES), 0, 0)]))
            poison = Slice(partition, as_messages([b"poison"], len(VALUES)), 0, 0)
            with suppress(TimeoutError):
                await asyncio.wait_for(app.deliver(Fetch([poison])), 1)
            await app.group.commit()
            return app.crash_reason, await app.group.committed([partition])

    reason, committed = asyncio.run(run())
    assert seen == [VALUES, [b"poison"]]
    assert str(reason) == "the agent failed"
    assert committed == {partition: Position(len(VALUES), "an id")}


def test_a_worker_imports_none_of_the_fitting_libraries():
    program = "import sys, outvote.cli.app, outvote.settings, stream_app.runtime.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "sklearn", "statsmodels", "ThymeBoost", "torch"} & set(modules)
