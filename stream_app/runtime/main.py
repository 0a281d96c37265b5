"""A worker as a process: what it checks before it starts, and how it ends."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress

from detectors.core.errors import OutvoteError
from stream_app.agents import add_agents
from stream_app.config import WorkerConfig
from stream_app.kafka.faust_driver import App
from stream_app.kafka.topics import prepare_topics
from stream_app.redis_calls import RedisCalls
from stream_app.runtime.health import HealthStore
from stream_app.runtime.heartbeats import Heartbeats
from stream_app.runtime.probes import serving
from stream_app.runtime.worker import Worker
from training.members import resolve
from training.store.registry import connect

HANDOVER_SECONDS = 20  # with the time to leave the group, within the 30 that supervisors commonly allow
LEAVE_SECONDS = 5
YOUNG_OBJECTS = 100_000  # between collections. At Python's 700, collecting a fetch's objects costs more than decoding

log = logging.getLogger(__name__)


def run_worker(config: WorkerConfig) -> None:
    """Run until SIGTERM or SIGINT. Any other end raises."""
    signal.signal(signal.SIGHUP, lambda *_: log.warning("Going on after SIGHUP. Settings are read only at the start"))
    for rule in config.rules:
        resolve(rule.members or ["default"])
    config.check()
    redis = RedisCalls(connect(config.redis), config.name)
    with config.explained("describe or create the topics"):
        prepare_topics(config, config.admin())
    # Not asyncio.run, which would wait for the agents' tasks, and those wait for a Kafka that may be gone.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = App(config)
    stages = add_agents(app, redis)
    try:
        with config.explained("serve this worker"):
            loop.run_until_complete(_run(Worker(app, stages), HealthStore(redis.client, config.name)))
    finally:
        redis.abandon()
        for stage in stages:
            stage.publisher.close()


async def _run(worker: Worker, health: HealthStore) -> None:
    asked_to_stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, asked_to_stop.set)
    async with serving(worker) as port:
        log.info("Serving /metrics, /healthz and /readyz on http://%s:%d", worker.config.host, port)
        for stage in worker.stages:
            await stage.prepare()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        await worker.app.start()
        heartbeats = Heartbeats(worker, health, port)
        await worker.app.wait(asked_to_stop.wait())
        try:
            # After a crash the state may be half applied, so nothing is saved.
            if not worker.app.crashed:
                await _leave(worker)
                await heartbeats.end()
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(worker.app.stop()), LEAVE_SECONDS)
        if worker.app.crash_reason:
            raise worker.app.crash_reason
        log.info("Stopped")


async def _leave(worker: Worker) -> None:
    log.info("Stopping")
    try:
        await asyncio.wait_for(asyncio.shield(worker.leave()), HANDOVER_SECONDS)
    except TimeoutError:
        raise OutvoteError("stopped with no last checkpoint, as Kafka or Redis did not answer") from None
