"""Time from producing a point to reading its event, at a steady rate, across checkpoints and a model reload.

The paths take turns, so that each meets the same moods of the machine, and each turn has the same load beside it.
Those out of turn are frozen, so a worker's checkpoints all fall in its own turns.
"""

import asyncio
import gc
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import islice

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.stream.rig import (
    MODELS,
    PATIENT,
    PER_HOST,
    SERIES,
    TICK_SECONDS,
    Rig,
    frozen,
    header,
    row,
    scored,
    ticks,
    traffic,
)
from tests.support import fleet
from tests.support.deployment import Deployment, produce, send_round, wait_for

RATE = 20_000  # points a second
TURNS = 4
TURN_TICKS = round(22 / TICK_SECONDS)
WARM_UP_TICKS = round(2 / TICK_SECONDS)  # of each turn, in which the clients connect
RELOAD_TICKS = range(round(8 / TICK_SECONDS), round(12 / TICK_SECONDS))  # of each turn: a model is published at each
FIRST_TICK = round(SERIES / RATE / TICK_SECONDS)  # the fleet's first step is sent beforehand
SPIKE_SHARE = 0.005
RELAY = "Bare aiokafka relay, one hop"
PATHS = {"Outvote, keyed = true": {"keyed": True}, "Outvote, default": {}}


def latency(rig: Rig, turns: int = TURNS) -> None:
    with ExitStack() as stack:
        paths = {RELAY: stack.enter_context(rig.deploy())}
        paths[RELAY].connection.ensure_topic(output := paths[RELAY].settings["events_topic"])
        relay = stack.enter_context(rig.peer("relay", paths[RELAY].topic, output))
        wait_for(lambda: "ready" in relay.output(), "the relay")
        measured = {RELAY: relay}
        for title, settings in PATHS.items():
            paths[title] = stack.enter_context(rig.deploy(checkpoint_every="30s", **PATIENT, **settings))
            # A series' first point, at which it takes up its model, costs as much as a few dozen others.
            produce(rig.kafka, paths[title].topic, traffic(SERIES, range(1), spike_share=0))
            scored(worker := paths[title].start(), SERIES)
            measured[title] = worker.process
        stack.enter_context(rig.own_core(list(measured.values())))
        gc.disable()  # a pause of the load generator would count as latency
        stack.callback(gc.enable)

        delays = {title: [] for title in paths}
        coming = enumerate(ticks(RATE, (FIRST_TICK + turns * TURN_TICKS) * TICK_SECONDS, SPIKE_SHARE))
        coming = islice(coming, FIRST_TICK, None)
        for _ in range(turns):
            rounds = dict(islice(coming, TURN_TICKS))
            for title, deployment in paths.items():
                with frozen(process for other, process in measured.items() if other != title):
                    delays[title] += _delays(*asyncio.run(_take_turn(deployment, rounds)))

    header("Path", "Events", "p50 ms", "p99 ms", "p99 beside the relay's")
    for title, seconds in delays.items():
        median, tail = np.percentile(seconds, [50, 99])
        ratio = tail / np.percentile(delays[RELAY], 99)
        row(title, len(seconds), f"{median * 1000:.1f}", f"{tail * 1000:.1f}", f"{ratio:.1f} times")


async def _take_turn(deployment: Deployment, rounds: dict) -> tuple[dict[int, float], list[tuple[float, bytes]]]:
    """When each tick was due, and each event came. Counting from when it was due lets no stall hide."""
    arrivals, sent, receipts, names = [], {}, [], fleet.names(SERIES, PER_HOST)

    async def listen() -> None:
        while True:
            fetched = await consumer.getmany(timeout_ms=1000)
            arrivals.extend((time.monotonic(), record.value) for part in fetched.values() for record in part)

    consumer = AIOKafkaConsumer(deployment.settings["events_topic"], bootstrap_servers=deployment.kafka)
    async with consumer, AIOKafkaProducer(bootstrap_servers=deployment.kafka, enable_idempotence=True) as producer:
        listening, began = asyncio.create_task(listen()), time.monotonic()
        for place, (tick, by_partition) in enumerate(rounds.items()):
            await asyncio.sleep(began + place * TICK_SECONDS - time.monotonic())
            if place >= WARM_UP_TICKS:
                sent[tick] = began + place * TICK_SECONDS
            receipts += await send_round(producer, deployment.topic, by_partition)
            if place in RELOAD_TICKS:
                refit = asyncio.to_thread(deployment.train, [names[tick % SERIES]], (tick + 1) % MODELS)
                receipts.append(asyncio.create_task(refit))
        await asyncio.sleep(2)
        listening.cancel()
        await asyncio.gather(*receipts)
    return sent, arrivals


def _delays(sent: dict[int, float], arrivals: list[tuple[float, bytes]]) -> Iterator[float]:
    numbers = {name: number for number, name in enumerate(fleet.names(SERIES, PER_HOST))}
    for arrival, value in arrivals:
        event = json.loads(value)
        second = event["timestamp"]
        second = second if isinstance(second, int) else round(datetime.fromisoformat(second).timestamp())
        point = (second * 1000 - fleet.START) // fleet.STEP * SERIES + numbers[event["series"]]
        if (tick := point // round(RATE * TICK_SECONDS)) in sent:
            yield arrival - sent[tick]
