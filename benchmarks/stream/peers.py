"""What Outvote's worker is compared with, each written as its own documentation would: `peers.py NAME KAFKA ...`."""

import asyncio
import gc
import os
import sys
import time
import uuid

import msgspec
import numpy as np

FAR_FROM_USUAL = 85  # the generated series stay below this but for their spikes


class Point(msgspec.Struct, gc=False):
    series: str
    timestamp: int
    value: float


class Meter:
    """Prints messages per CPU-second and ends the process. The first fifth is for warming up."""

    def __init__(self, total: str) -> None:
        self.total, self.count, self.first = int(total), 0, None

    def add(self, count: int = 1) -> None:
        self.count += count
        if self.first is None:
            if self.count >= self.total // 5:
                self.first = self.count, time.process_time()
        elif self.count >= self.total:
            os.write(1, f"speed {(self.count - self.first[0]) / (time.process_time() - self.first[1])}\n".encode())
            os._exit(0)


def faust_agent(kafka: str, topic: str, total: str) -> None:
    """Only parses."""
    import faust

    class Metric(faust.Record):
        series: str
        timestamp: int
        value: float

    app, meter = faust.App(uuid.uuid4().hex, broker=f"kafka://{kafka}", web_enabled=False), Meter(total)

    @app.agent(app.topic(topic, value_type=Metric))
    async def parse(points):
        async for _ in points:
            meter.add()

    faust.Worker(app, loglevel="WARNING").execute_from_commandline()


def quix_river(kafka: str, topic: str, total: str) -> None:
    """One detector for each series, in memory, with no checkpoints."""
    from collections import defaultdict

    from quixstreams import Application
    from river.anomaly import GaussianScorer

    app = Application(broker_address=kafka, consumer_group=uuid.uuid4().hex, auto_offset_reset="earliest")
    scorers, meter = defaultdict(lambda: GaussianScorer(grace_period=10)), Meter(total)

    def is_anomalous(point: dict) -> bool:
        scorer = scorers[point["series"]]
        score = scorer.score_one(None, point["value"])
        scorer.learn_one(None, point["value"])
        meter.add()
        return score > 0.999_999

    app.dataframe(app.topic(topic)).filter(is_anomalous).to_topic(app.topic(f"{topic}-quix"))
    app.run()


async def bare_aiokafka(kafka: str, topic: str, total: str) -> None:
    """Only decodes into columns, with the worker's settings for the garbage collector."""
    from aiokafka import AIOKafkaConsumer

    decode, meter = msgspec.json.Decoder(Point).decode, Meter(total)
    async with AIOKafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest") as consumer:
        gc.freeze()
        gc.set_threshold(100_000)
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                points = [decode(record.value) for record in records]
                columns = np.array([each.timestamp for each in points]), np.array([each.value for each in points])
                meter.add(len(columns[0]))


async def relay(kafka: str, topic: str, output: str) -> None:
    """One hop: decodes each point, and passes on only those that are far from the usual."""
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

    decode = msgspec.json.Decoder(Point).decode
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(bootstrap_servers=kafka, enable_idempotence=True) as producer:
        print("ready", flush=True)
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    if decode(record.value).value > FAR_FROM_USUAL:
                        await producer.send(output, record.value)


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (faust_agent, quix_river, bare_aiokafka, relay)}
    name, *arguments = sys.argv[1:]
    asyncio.run(peers[name](*arguments))  # the synchronous ones end the process themselves
