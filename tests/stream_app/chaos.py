"""Faults at random moments while points flow: `python -m tests.stream_app.chaos FAULTS [SEED]`."""

import random
import signal
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from confluent_kafka import Producer

from tests.support import fleet
from tests.support.cluster import Cluster
from tests.support.deployment import Deployment, metric, wait_for
from tests.support.sentinel import ReplicatedRedis

SERIES, PER_HOST = 40, 5
OUTAGE_EVERY, OUTAGE_STEPS = 70, 6  # steps
STEP_SECONDS = 0.2
SESSION_SECONDS = 4
RESUMED_WITHIN = 30  # seconds


class Traffic:
    """An unkeyed producer that never waits for Kafka, so that what it retries arrives out of order."""

    def __init__(self, deployment, seed):
        self.deployment, self.random = deployment, random.Random(seed)
        self.points = fleet.live(SERIES, 40_000, seed, spike_share=0.02, per_host=PER_HOST)
        turn, step = np.divmod(np.arange(len(self.points)) // SERIES, OUTAGE_EVERY)
        # In turn, one host's series and one metric on every host.
        hit = np.where(
            turn % 2, self.points.series % PER_HOST == turn % PER_HOST, self.points.series // PER_HOST == turn % 7
        )
        self.points.values[hit & (step >= OUTAGE_EVERY - OUTAGE_STEPS)] += 200
        self.story = deployment.train(self.points.names[:-PER_HOST]) + deployment.train_groups(
            SERIES - PER_HOST, PER_HOST
        )
        self.producer = Producer(deployment.connection.librdkafka_options() | {"enable.idempotence": True})
        self.switch_wanted, self.switched, self.enough = threading.Event(), threading.Event(), threading.Event()
        self.steps_sent, self.unacknowledged = 0, {}

    def run(self):
        while not self.enough.wait(STEP_SECONDS):
            points = self.points[self.steps_sent * SERIES : (self.steps_sent + 1) * SERIES]
            if self.switch_wanted.is_set():
                self._switch_models(int(points.times[0]))
            self.story.append(points)
            self._send(points, self.steps_sent)
            self.steps_sent += 1
        assert not self.producer.flush(60)

    def _switch_models(self, time):
        self.switch_wanted.clear()
        names = self.random.sample(self.points.names, SERIES // 2)
        self.story += self.deployment.train(names, self.steps_sent % 2, end=time - 1)
        self.switched.set()

    def _send(self, points, step):
        def acknowledged(error, _):
            assert not error, error
            self.unacknowledged[step] -= 1

        self.unacknowledged[step] = SERIES
        for value in fleet.messages(points):
            self.producer.produce(self.deployment.topic, value, on_delivery=acknowledged, partition=self._partition())
        self.producer.poll(0)

    def _partition(self):
        return self.random.randrange(self.deployment.partitions)

    def wait_until_delivered(self):
        steps = range(self.steps_sent)
        wait_for(lambda: not any(map(self.unacknowledged.get, steps)), "Kafka to take the points")


class Chaos:
    """Each fault is a context. Scoring must resume within it, and the cause is put right after that."""

    def __init__(self, deployment, kafka, redis, traffic, seed):
        self.deployment, self.kafka, self.redis, self.traffic = deployment, kafka, redis, traffic
        self.random = random.Random(seed)

    def strike(self, fault):
        """Seconds from the fault until all that had been produced by a moment after it was scored."""
        workers = len(self.deployment.running())
        if fault in ("leave", "freeze_worker") and workers == 1:
            self.deployment.start()
        elif fault == "join" and workers == 2:
            self._stop_a_worker()
        self.deployment.settle()
        time.sleep(self.random.uniform(0, 1))
        self.began = time.monotonic()
        with getattr(self, fault)():
            time.sleep(2 * STEP_SECONDS)
            self.traffic.wait_until_delivered()
            self.deployment.settle()
            return time.monotonic() - self.began

    def _victim(self):
        return self.random.choice(self.deployment.running())

    def _stop_a_worker(self):
        worker = self._victim()
        assert worker.process.stop() == 0, worker.process.output()
        worker.stop()

    @contextmanager
    def kill(self):
        self._victim().stop(signal.SIGKILL)
        if not self.deployment.running():
            self.deployment.start()
        yield

    def kill_after_a_model_switch(self):
        self.traffic.switched.clear()
        self.traffic.switch_wanted.set()
        wait_for(self.traffic.switched.is_set, "the models")
        time.sleep(self.random.uniform(0.1, 0.8))
        return self.kill()

    @contextmanager
    def join(self):
        self.deployment.start()
        yield

    @contextmanager
    def leave(self):
        self._stop_a_worker()
        yield

    @contextmanager
    def freeze_worker(self):
        worker = self._victim()
        rebalances = metric(worker, "rebalances_total")
        worker.process.child.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.random.uniform(2, 4))
        worker.process.child.send_signal(signal.SIGCONT)
        wait_for(lambda: metric(worker, "rebalances_total") > rebalances, "the worker to rejoin")
        yield

    @contextmanager
    def freeze_broker(self):
        broker = self.random.choice(self.kafka.leaders())
        broker.process.child.send_signal(signal.SIGSTOP)
        yield
        broker.process.child.send_signal(signal.SIGCONT)
        self.kafka.wait_until_whole()

    @contextmanager
    def stop_broker(self):
        broker = self.random.choice(self.kafka.leaders())
        broker.stop(self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        yield
        broker.start()
        self.kafka.wait_until_whole()

    @contextmanager
    def restart_kafka(self):
        """All of it. The time counts from its return."""
        for broker in self.kafka.brokers:
            broker.stop(signal.SIGKILL)
        self.kafka.start()
        self.began = time.monotonic()
        yield
        self.kafka.wait_until_whole()

    @contextmanager
    def restart_redis(self):
        """With no failover, so that for a while there is no Redis."""
        self.redis.sentinel.process.child.send_signal(signal.SIGSTOP)
        self.redis.primary.stop(self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        time.sleep(self.random.uniform(0.5, 2))
        self.redis.primary.start()
        self.redis.sentinel.process.child.send_signal(signal.SIGCONT)
        yield

    @contextmanager
    def elect_leaders(self):
        self.kafka.elect_other_leaders(self.random)
        yield

    @contextmanager
    def add_partitions(self):
        deployment = self.deployment
        deployment.connection.admin().grow(deployment.topic, deployment.partitions + 1)
        known = self.traffic.producer.list_topics
        wait_for(lambda: len(known(deployment.topic).topics[deployment.topic].partitions) > deployment.partitions, "it")
        deployment.partitions += 1
        yield

    @contextmanager
    def open_transaction(self):
        """For longer than `hold`. Nothing behind it can be read before it ends, so the time counts from then."""
        other = Producer(self.deployment.connection.librdkafka_options() | {"transactional.id": "other"})
        other.init_transactions()
        other.begin_transaction()
        other.produce(self.deployment.topic, b"aborted", partition=self.random.randrange(self.deployment.partitions))
        other.flush()
        time.sleep(self.random.uniform(6, 8))
        other.abort_transaction()
        self.began = time.monotonic()
        yield

    @contextmanager
    def fail_redis_over(self):
        self.redis.failover(self.random.choice(["planned", "kill"]))
        yield


FAULTS = [
    "freeze_broker",
    "join",
    "kill_after_a_model_switch",
    "elect_leaders",
    "fail_redis_over",
    "freeze_worker",
    "add_partitions",
    "open_transaction",
    "leave",
    "stop_broker",
    "restart_redis",
    "restart_kafka",
    "kill",
]


def run(directory, faults, seed):
    """The events published and expected, the same pair for problems, and the seconds that each fault took."""
    with ExitStack() as stack:
        kafka, redis = stack.enter_context(Cluster(directory)), stack.enter_context(ReplicatedRedis(directory))
        settings = {"session_timeout": f"{SESSION_SECONDS}s", "checkpoint_every": "2s", "silent_grace": "1s"}
        deployment = stack.enter_context(Deployment(directory, kafka.address, redis.url, **settings))
        traffic, seconds = Traffic(deployment, seed), defaultdict(list)
        chaos = Chaos(deployment, kafka, redis, traffic, seed)
        deployment.start()
        with ThreadPoolExecutor() as pool:
            producing = pool.submit(traffic.run)
            try:
                wait_for(lambda: metric(deployment.running(), "points_total") > 20 * SERIES, "the first points")
                for fault in faults:
                    seconds[fault].append(chaos.strike(fault))
                    print(f"{time.strftime('%X')} {fault}: caught up after {seconds[fault][-1]:.0f} s", flush=True)
                    assert not producing.done(), producing.exception()
            finally:
                traffic.enough.set()
            producing.result()
        problems = deployment.problems(), fleet.expected_problems(*traffic.story)
        return deployment.events(), fleet.expected(*traffic.story), problems, seconds


def main(count, seed=0):
    faults = (FAULTS * count)[:count]
    random.Random(seed).shuffle(faults)
    with TemporaryDirectory() as directory:
        events, expected, (problems, expected_problems), seconds = run(Path(directory), faults, seed)
    for fault, taken in sorted(seconds.items()):
        print(f"{fault:28}{len(taken):3} times, caught up within {max(taken):.0f} s")
    repeats = len(events) - len({event["id"] for event in events})
    silent = sum(event["kind"] == "silent" for event in events)
    same = fleet.by_series(events) == expected
    print(f"{sum(map(len, expected.values())):,} events expected, {repeats} repeated, {silent} silent, same: {same}")
    same &= problems == expected_problems
    print(f"{len(expected_problems):,} problems expected, same: {problems == expected_problems}")
    return not same or silent or max(map(max, seconds.values())) > RESUMED_WITHIN


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
