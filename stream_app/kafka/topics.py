"""A deployment's topics: creating them, and telling a topic from an earlier one of the same name."""

from collections.abc import Iterator
from dataclasses import dataclass

from detectors.core.durations import DAY
from detectors.core.errors import OutvoteError
from stream_app.access.admin import Admin, Topic
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import TopicPartition

# Far more than a checkpoint's age, and enough for workers that are down over a weekend.
INTERNAL_RETENTION = 3 * DAY
INTERNAL_CONFIG = {"retention.ms": str(INTERNAL_RETENTION), "cleanup.policy": "delete"}


class WrongShards(OutvoteError):
    """The `shards` setting does not fit the internal topic."""


@dataclass(frozen=True)
class Topics:
    inputs: tuple[Topic, ...]
    shards: Topic
    evidence: Topic
    problems: Topic | None  # if the notifier reads it

    def __iter__(self) -> Iterator[Topic]:
        return filter(None, (*self.inputs, self.shards, self.evidence, self.problems))

    def __getitem__(self, name: str) -> Topic:
        return next(topic for topic in self if topic.name == name)

    def partitions(self, *names: str) -> list[TopicPartition]:
        """Of these topics, or of all."""
        topics = map(self.__getitem__, names) if names else self
        return [TopicPartition(topic.name, number) for topic in topics for number in range(topic.partitions)]


def prepare_topics(config: WorkerConfig, admin: Admin) -> Topics:
    """Create what is missing, and refuse a number of shards that the internal topic was not made for."""
    topics = _ensure(config, admin)
    if topics.shards.partitions != config.shards:
        raise WrongShards(
            f"shards is {config.shards}, but this deployment's state is divided into {topics.shards.partitions}. "
            f"Set shards = {topics.shards.partitions}, or stop every worker and delete the topic "
            f"{config.shards_topic}: the models are kept, and what the series have learned since is lost"
        )
    return topics


def repair_topics(config: WorkerConfig, admin: Admin) -> Topics:
    """As `prepare_topics`, while running: a broker that creates topics on demand makes a deleted one too small."""
    topics = _ensure(config, admin)
    if topics.shards.partitions == config.shards:
        return topics
    if topics.shards.partitions < config.shards:
        admin.grow(config.shards_topic, config.shards)
    return prepare_topics(config, admin)


def _ensure(config: WorkerConfig, admin: Admin) -> Topics:
    # Input topics get as many partitions as there are shards, so that decoding divides among workers as scoring does.
    wanted = {each.topic: config.shards for each in config.inputs}
    internal = {config.shards_topic: config.shards, config.evidence_topic: 1}
    wanted |= internal | dict.fromkeys([config.events_topic, config.problems_topic, config.rejects_topic], -1)
    found = admin.describe(wanted)
    for name in wanted.keys() - found.keys():
        found[name] = admin.ensure(name, wanted[name], INTERNAL_CONFIG if name in internal else None)
    inputs, problems = tuple(found[each.topic] for each in config.inputs), found[config.problems_topic]
    return Topics(inputs, found[config.shards_topic], found[config.evidence_topic], problems if config.notify else None)
