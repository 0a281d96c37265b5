"""Time from producing a point to reading its event, at a steady rate, across checkpoints and a model reload."""

import asyncio
import gc
import json
import time
from collections.abc import Callable
from datetime import datetime

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.stream.rig import MODELS, SERIES, TICK_SECONDS, Rig, header, row, scored, ticks, traffic
from tests.stream_app import fleet
from tests.stream_app.deployment import produce, send_round, wait_for

RATE = 20_000  # points a second
SECONDS = 25
FIRST_TICK = round(SERIES / RATE / TICK_SECONDS)  # the fleet's first step is sent beforehand
WARM_UP_SECONDS = 2  # in which the clients connect
RELOAD_SECONDS = (10, 20)  # a model is published at every tick in between: 100 a second, 1,000 in all
SPIKE_SHARE = 0.005


def latency(rig: Rig) -> None:
    rounds = list(ticks(RATE, SECONDS, SPIKE_SHARE))[FIRST_TICK:]
    gc.freeze()
    header("Path", "Events", "p50 ms", "p99 ms", "p99 beside the relay's")
    with rig.deploy(series=0) as deployment:
        output = deployment.settings["events_topic"]
        deployment.connection.ensure_topic(output)
        with rig.peer("relay", deployment.topic, output) as peer:
            wait_for(lambda: "ready" in peer.output(), "the relay")
            relay = asyncio.run(_delays(rig.kafka, deployment.topic, output, rounds, lambda _: None))
    _show("Bare aiokafka relay, one hop", relay, relay)

    names = fleet.names(SERIES)
    for title, keyed in ("Outvote, keyed = true", True), ("Outvote, default", False):
        with rig.deploy(keyed=keyed) as deployment:
            # A series' first point, at which it takes up its model, costs as much as a hundred others.
            produce(rig.kafka, deployment.topic, traffic(SERIES, range(1), spike_share=0))
            scored(deployment.start(), SERIES)

            def reload(tick: int) -> None:
                deployment.train([names[tick]], (tick + 1) % MODELS)

            output = deployment.settings["events_topic"]
            _show(title, asyncio.run(_delays(rig.kafka, deployment.topic, output, rounds, reload)), relay)


def _show(title: str, delays: list[float], relay: list[float]) -> None:
    median, tail = np.percentile(delays, [50, 99])
    row(
        title, len(delays), f"{median * 1000:.1f}", f"{tail * 1000:.1f}", f"{tail / np.percentile(relay, 99):.1f} times"
    )


async def _delays(kafka: str, topic: str, output: str, rounds: list, reload: Callable[[int], None]) -> list[float]:
    """Seconds for each event. The producer never waits for an acknowledgement, so a stall cannot hide."""
    arrivals, sent, receipts = [], [], []

    async def listen() -> None:
        while True:
            fetched = await consumer.getmany(timeout_ms=1000)
            arrivals.extend((time.monotonic(), record.value) for part in fetched.values() for record in part)

    consumer = AIOKafkaConsumer(output, bootstrap_servers=kafka, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(bootstrap_servers=kafka, enable_idempotence=True) as producer:
        listening, began = asyncio.create_task(listen()), time.monotonic()
        for tick, by_partition in enumerate(rounds):
            await asyncio.sleep(began + tick * TICK_SECONDS - time.monotonic())
            sent.append(time.monotonic())
            receipts += await send_round(producer, topic, by_partition)
            if RELOAD_SECONDS[0] <= tick * TICK_SECONDS < RELOAD_SECONDS[1]:
                receipts.append(asyncio.create_task(asyncio.to_thread(reload, tick)))
        await asyncio.gather(*receipts, asyncio.sleep(2))
        listening.cancel()

    numbers = {name: number for number, name in enumerate(fleet.names(SERIES))}
    delays = []
    for arrival, value in arrivals:
        event = json.loads(value)
        second = event["timestamp"]
        second = second if isinstance(second, int) else round(datetime.fromisoformat(second).timestamp())
        point = (second * 1000 - fleet.START) // fleet.STEP * SERIES + numbers[event["series"]]
        tick = point // round(RATE * TICK_SECONDS) - FIRST_TICK
        if tick * TICK_SECONDS >= WARM_UP_SECONDS:
            delays.append(arrival - sent[tick])
    return delays
