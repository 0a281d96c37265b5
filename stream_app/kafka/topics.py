"""A deployment's topics: creating them, and telling a topic from an earlier one of the same name."""

from dataclasses import dataclass

import msgspec

from detectors.core.durations import DAY
from detectors.core.errors import OutvoteError
from stream_app.config import WorkerConfig

# Far more than a checkpoint's age, and enough for workers that are down over a weekend.
SHARDS_RETENTION = 3 * DAY
SHARDS_CONFIG = {"retention.ms": str(SHARDS_RETENTION), "cleanup.policy": "delete"}


class WrongShards(OutvoteError):
    """The `shards` setting does not fit the internal topic."""


class Topic(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    id: str  # Kafka gives a topic a new one when it is created again
    partitions: int

    def source(self, partition: int) -> str:
        """The name of a partition in blocks and checkpoints, within which an offset never repeats."""
        return f"{self.name}/{partition}/{self.id[:8]}"


@dataclass(frozen=True)
class Topics:
    inputs: tuple[Topic, ...]
    shards: Topic

    def __getitem__(self, name: str) -> Topic:
        return next(topic for topic in (*self.inputs, self.shards) if topic.name == name)


def prepare_topics(config: WorkerConfig) -> Topics:
    """Create what is missing, and refuse a number of shards that the internal topic was not made for."""
    topics = _ensure(config)
    if topics.shards.partitions != config.shards:
        raise WrongShards(
            f"shards is {config.shards}, but this deployment's state is divided into {topics.shards.partitions}. "
            f"Set shards = {topics.shards.partitions}, or stop every worker and delete the topic "
            f"{config.shards_topic}: the models are kept, and what the series have learned since is lost"
        )
    return topics


def repair_topics(config: WorkerConfig) -> Topics:
    """As `prepare_topics`, while running: a broker that creates topics on demand makes a deleted one too small."""
    topics = _ensure(config)
    if topics.shards.partitions == config.shards:
        return topics
    if topics.shards.partitions < config.shards:
        with config.admin(f"add partitions to {config.shards_topic}") as admin:
            admin.create_partitions({config.shards_topic: config.shards})
            admin.wait_for_topics([config.shards_topic])
    return prepare_topics(config)


def _ensure(config: WorkerConfig) -> Topics:
    # Input topics get as many partitions as there are shards, so that decoding divides among workers as scoring does.
    wanted = {each.topic: config.shards for each in config.inputs}
    wanted |= {config.shards_topic: config.shards, config.events_topic: -1, config.rejects_topic: -1}
    found = _describe(config, list(wanted))
    if missing := [name for name in wanted if name not in found]:
        for name in missing:
            config.ensure_topic(name, wanted[name], SHARDS_CONFIG if name == config.shards_topic else None)
        return _ensure(config)
    return Topics(tuple(found[each.topic] for each in config.inputs), found[config.shards_topic])


def _describe(config: WorkerConfig, names: list[str]) -> dict[str, Topic]:
    with config.admin("describe the topics") as admin:
        topics = [topic for topic in admin.describe_topics(names) if topic["partitions"]]
    return {topic["name"]: Topic(topic["name"], str(topic["topic_id"]), len(topic["partitions"])) for topic in topics}
