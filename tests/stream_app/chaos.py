"""Faults at random moments while points flow: `python -m tests.stream_app.chaos FAULTS [SEED]`."""

import random
import signal
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from outvote.local import Kafka, Redis
from tests.support import fleet
from tests.support.deployment import Deployment, metric, produce, scattered, wait_for

SERIES = 40
STEP_SECONDS = 0.1
SESSION_SECONDS = 4


class Chaos:
    def __init__(self, deployment, kafka, redis, seed):
        self.deployment, self.kafka, self.redis, self.random = deployment, kafka, redis, random.Random(seed)
        self.points = fleet.live(SERIES, 40_000, seed, spike_share=0.02)
        self.story = deployment.train(self.points.names[:-5])
        self.switch_wanted, self.switched, self.enough = threading.Event(), threading.Event(), threading.Event()

    def rounds(self):
        for step, by_partition in enumerate(scattered(self.points, self.deployment.partitions)):
            if self.enough.wait(STEP_SECONDS):
                return
            points = self.points[step * SERIES : (step + 1) * SERIES]
            if self.switch_wanted.is_set():
                self.switch_wanted.clear()
                names = self.random.sample(points.names, SERIES // 2)
                self.story += self.deployment.train(names, step % 2, end=int(points.times[0]) - 1)
                self.switched.set()
            self.story.append(points)
            yield by_partition

    def victim(self):
        return self.random.choice(self.deployment.running())

    def kill(self):
        self.victim().stop(signal.SIGKILL)
        if not self.deployment.running():
            self.deployment.start()

    def kill_after_a_model_switch(self):
        self.switched.clear()
        self.switch_wanted.set()
        wait_for(self.switched.is_set, "the models")
        time.sleep(self.random.uniform(0.1, 0.8))
        self.kill()

    def join(self):
        self.deployment.start()

    def leave(self):
        worker = self.victim()
        assert worker.process.stop() == 0
        worker.stop()

    def freeze(self):
        worker = self.victim()
        rebalances = metric(worker, "rebalances_total")
        worker.process.child.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.random.uniform(2, 4))
        worker.process.child.send_signal(signal.SIGCONT)
        wait_for(lambda: metric(worker, "rebalances_total") > rebalances, "the worker to rejoin")

    def restart_kafka(self):
        self.kafka.stop(self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        self.kafka.start()

    def restart_redis(self):
        self.redis.stop(self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        time.sleep(self.random.uniform(0.5, 2))
        self.redis.start()

    def strike(self, fault):
        """Seconds from the fault's start until all that had been produced by its end was judged."""
        workers = len(self.deployment.running())
        if fault in ("leave", "freeze") and workers == 1:
            self.join()
        elif fault == "join" and workers == 3:
            self.leave()
        time.sleep(self.random.uniform(0, 1.5))
        began = time.monotonic()
        getattr(self, fault)()
        self.deployment.settle()
        return time.monotonic() - began


FAULTS = ["join", "kill_after_a_model_switch", "restart_redis", "freeze", "restart_kafka", "leave", "kill"]


def run(directory, faults, seed):
    """The events published, the events expected, and the seconds that each kind of fault took."""
    with ExitStack() as stack:
        kafka, redis = stack.enter_context(Kafka(directory / "kafka")), stack.enter_context(Redis(directory / "redis"))
        stack.callback(kafka.stop, signal.SIGKILL)
        settings = {"session_timeout": f"{SESSION_SECONDS}s", "checkpoint_every": "2s", "silent_grace": "1s"}
        deployment = stack.enter_context(Deployment(directory, kafka.address, redis.url, **settings))
        chaos, seconds = Chaos(deployment, kafka, redis, seed), defaultdict(list)
        deployment.start()
        with ThreadPoolExecutor() as pool:
            # The producer must outlast the broker's restart, however slow.
            producing = pool.submit(produce, kafka.address, deployment.topic, chaos.rounds(), request_timeout_ms=10**6)
            try:
                for fault in faults:
                    seconds[fault].append(chaos.strike(fault))
                    print(f"{fault}: caught up after {seconds[fault][-1]:.0f} s", flush=True)
                    assert not producing.done(), producing.exception()
            finally:
                chaos.enough.set()
            producing.result()
        deployment.settle()
        return deployment.events(), fleet.expected(*chaos.story), seconds


def main(count, seed=0):
    faults = (FAULTS * count)[:count]
    random.Random(seed).shuffle(faults)
    with TemporaryDirectory() as directory:
        events, expected, seconds = run(Path(directory), faults, seed)
    for fault, taken in sorted(seconds.items()):
        print(f"{fault:28}{len(taken):3} times, caught up within {max(taken):.0f} s")
    repeats = len(events) - len({event["id"] for event in events})
    silent = sum(event["kind"] == "silent" for event in events)
    same = fleet.by_series(events) == expected
    print(f"{sum(map(len, expected.values())):,} events expected, {repeats} repeated, {silent} silent, same: {same}")
    return not same


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
