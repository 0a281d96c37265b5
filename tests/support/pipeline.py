"""Router and one shard with lists for topics and a clock that the test moves, to reach any interleaving quickly."""

import uuid

import msgspec
import numpy as np

from detectors.core.durations import parse_duration
from detectors.core.points import NEVER
from stream_app.access.admin import Topic
from stream_app.config import WorkerConfig
from stream_app.detect.shard import Output, Shard
from stream_app.ingest.router import Router
from stream_app.ingest.watermarks import Watermarks
from stream_app.kafka.messages import Messages, Slice, TopicPartition
from stream_app.monitoring.faults import Downtime
from stream_app.redis_calls import RedisCalls
from stream_app.updates.answers import AnswerFeed
from stream_app.updates.models import ModelUpdateFeed
from tests.support import fleet
from training.store.registry import connect


def as_messages(values, start=0, times=None):
    offsets = np.arange(start, start + len(values))
    return Messages(list(values), offsets, np.array(offsets if times is None else times, np.int64), start + len(values))


class Pipeline:
    def __init__(self, redis_url, monkeypatch, partitions=2, **settings):
        self.config = WorkerConfig(name=uuid.uuid4().hex, shards=1, **settings)
        self.redis = RedisCalls(connect(redis_url), self.config.name)
        self.registry = self.redis.registry
        self.clock = 1_800_000_000_000
        monkeypatch.setattr("stream_app.ingest.router.now", lambda: self.clock)
        self.inputs, self.log, self.evidence, self.rejects = [[] for _ in range(partitions)], [], [], []
        monkeypatch.setattr("stream_app.monitoring.faults.now", lambda: self.clock)
        self.kafka, self.running = Downtime("Kafka"), None
        self.start_ingest([0] * partitions)

    def start_ingest(self, offsets, rewound=()):
        topic = Topic("metrics", "an-id", len(self.inputs))
        self.partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        self.ingest, self.offsets = Router(self.config, idle_round=0), list(offsets)
        feed = ModelUpdateFeed.of_series(self.config, self.redis)
        hold, limit = parse_duration(self.config.hold), self.config.max_held_points
        self.watermarks = Watermarks((topic,), self.partitions, hold, limit, self.kafka)
        self.ingest.assign(
            self.watermarks, [topic.source(number) for number in rewound], feed, AnswerFeed(self.config, self.redis)
        )

    def train(self, names, seed=0):
        return [self.registry.publish(fleet.model(name, seed)) for name in names]

    def produce(self, points, partition=0):
        """`partition` is one for all points, or one for each."""
        for value, number in zip(fleet.messages(points), np.broadcast_to(partition, len(points)), strict=True):
            self.inputs[number].append((value, self.clock))

    def fetch(self, partitions=None, most=10**9):
        slices = []
        for number in range(len(self.inputs)) if partitions is None else partitions:
            start = self.offsets[number]
            records = self.inputs[number][start : start + most]
            messages = as_messages([value for value, _ in records], start, [time for _, time in records])
            self.offsets[number] = messages.end
            behind = len(self.inputs[number]) - messages.end
            slices.append(Slice(self.partitions[number], messages, behind, NEVER if behind else self.clock))
        waves, rejects = self.ingest.route(slices)
        for record in (record for wave in waves for record in wave):
            (self.log if record.topic == self.config.shards_topic else self.evidence).append(record.value)
        self.rejects += [record.value for record in rejects]
        if self.running:
            self.log += self.detect(self.running).notices

    def with_notices(self):
        """Keep one shard at the end of the log, to which it writes its notices. Any other shard replays."""
        self.running = self.shard()
        return self

    def idle(self, seconds):
        for _ in range(seconds):
            self.clock += 1000
            self.fetch()

    def idle_past_hold(self):
        self.idle(parse_duration(self.config.hold) // 1000 + 2)

    def stream(self, points):
        """Live, with a step each second."""
        for time in np.unique(points.times):
            self.produce(points[points.times == time])
            self.idle(1)

    def shard(self, checkpoint=None):
        return Shard(self.config, self.registry.load, checkpoint)

    def detect(self, shard, until=None):
        """Take a shard on through the log."""
        out = Output()
        shard.apply(as_messages(self.log[shard.offset : until], shard.offset), out)
        return out

    def events(self, kind=None):
        events = msgspec.to_builtins(self.detect(self.shard()).events)
        return [event for event in events if kind in (None, event["kind"])]


def scored(out):
    return sum(map(len, out.verdicts))
