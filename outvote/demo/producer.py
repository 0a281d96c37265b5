"""The demo's metrics, produced in real time."""

import asyncio
import time
from collections.abc import Callable
from itertools import count

import numpy as np

from detectors.core.durations import DAY, MINUTE, SECOND, format_duration
from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from outvote.demo.faults import FAULTS, Planted, plant
from outvote.demo.shop import STEP, normal_metrics
from stream_app.access.connection import KafkaConnection
from stream_app.clock import now
from stream_app.formats import Decoder
from stream_app.kafka.history_reader import NoPoints, read_topic
from stream_app.kafka.point_producer import open_sender

# Soon enough for someone who has just opened the dashboard, and after the first models are in.
FIRST_FAULT = 5 * MINUTE
# Rare enough that each series is normal for most of the time.
FAULT_EVERY = 60 * MINUTE
# A year is nine million points, and more than any season needs.
LONGEST_HISTORY = 365 * DAY


def recent_history(length: int) -> Points:
    if not STEP <= length <= LONGEST_HISTORY:
        raise OutvoteError(f"the history must be from {format_duration(STEP)} to {LONGEST_HISTORY // DAY}d long")
    stop = _this_step()
    return normal_metrics(stop - length, stop)


def not_yet_sent(points: Points, connection: KafkaConnection, topic: str) -> Points:
    """Those that lie before or after all that the topic has of their series."""
    try:
        sent = read_topic(connection, topic, Decoder("outvote", include=points.names), int(points.times.min())).points
    except NoPoints:
        return points
    wanted, places = np.ones(len(points), bool), points.places()
    for series in sent.by_series():
        own = places[series.name]
        wanted[own] = (points.times[own] < series.times[0]) | (points.times[own] > series.times[-1])
    return points[wanted]


def faults_at(elapsed: int, start: int) -> list[Planted]:
    """The faults that are under way `elapsed` after `start`. They take turns."""
    begun = range(FIRST_FAULT, elapsed + 1, FAULT_EVERY)
    latest = range(len(begun))[-len(FAULTS) :]
    planted = (Planted(FAULTS[turn % len(FAULTS)], start + begun[turn]) for turn in latest)
    return [one for one in planted if start + elapsed < one.stop]


async def produce(connection: KafkaConnection, topic: str, notify: Callable[[str], object], shift: int = 0) -> None:
    start = _this_step()
    async with open_sender(connection, topic) as sender:
        notify(f"Sending to the topic {topic} every {format_duration(STEP)}")
        for at in count(start, STEP):
            await asyncio.sleep(at / SECOND - time.time())
            planted = faults_at(at - start, start)
            for fault in (one.fault for one in planted if one.start == at):
                notify(f"{fault.story}: {fault.series}, for {format_duration(fault.duration)}")
            # A fault shapes its values from its own start on.
            points = plant(normal_metrics(min([at, *(one.start for one in planted)]), at + STEP, shift), planted)
            await sender.send(points[points.times == at])


def _this_step() -> int:
    return now() // STEP * STEP
