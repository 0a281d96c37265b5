"""What an operator may set about a worker."""

from collections.abc import Callable
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from detectors.core.durations import parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.rules import Paging, Rule, glob
from stream_app.access.connection import KafkaConnection
from stream_app.formats import FORMATS, Decoder, Limits
from stream_app.receivers import Receiver, by_name, check_http_url


def _positive_duration(text: str) -> str:
    try:
        if not parse_duration(text):
            raise ValueError("it must be longer than zero")
    except OutvoteError as error:
        raise ValueError(str(error)) from None
    return text


Duration = Annotated[str, AfterValidator(_positive_duration)]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    topic: TopicName = Field(description="A topic of points.")
    format: str = Field("outvote", description="How its messages are written.")

    @field_validator("format")
    @classmethod
    def _format_is_known(cls, name: str) -> str:
        if name not in FORMATS:
            raise ValueError(f"unknown format {name!r}: choose from {', '.join(FORMATS)}")
        return name


class WorkerConfig(KafkaConnection):
    name: str = Field(
        "outvote",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$",
        description="The deployment. It names the consumer group, the internal topic and the keys in Redis.",
    )
    redis: str = Field(
        "redis://127.0.0.1:6379/0",
        repr=False,
        description="Where models and checkpoints are kept; rediss:// for TLS, redis+sentinel:// for Sentinel.",
    )
    host: str = Field("127.0.0.1", description="The address on which a worker serves /metrics, /healthz and /readyz.")
    port: int = Field(8000, ge=0, le=65535, description="The port of those endpoints; 0 takes a free one.")

    inputs: list[Input] = Field(
        [Input(topic="metrics", format="outvote")],
        min_length=1,
        description="The topics to read, each with its format.",
    )
    events_topic: TopicName = Field("anomalies", description="Where events are published.")
    problems_topic: TopicName = Field("problems", description="Where problem events are published.")
    rejects_topic: TopicName = Field(
        "metrics-rejected", description="Where messages that cannot be used are published."
    )
    start_from: Literal["earliest", "latest"] = Field(
        "earliest", description="Where a new deployment starts in an input topic that already holds messages."
    )
    include: list[str] = Field([], description="Globs of the series to watch; none means all.")
    exclude: list[str] = Field([], description="Globs of the series to leave out.")
    rules: list[Rule] = Field([], description="Settings for the series that a glob selects; the first match wins.")
    false_page_every: Duration = Field(
        "7d", description="How often the whole deployment may page by chance, whatever its size."
    )
    notify: list[Receiver] = Field([], description="Where pages are sent: see [Paging](paging.md).")
    route_by: list[Annotated[str, Field(min_length=1, max_length=128)]] = Field(
        [], max_length=4, description="Labels such as `team`: a problem gives a notification for each of their values."
    )
    console_url: str | None = Field(None, description="The console's address, for the link in each notification.")
    every_point: bool = Field(False, description="Publish every flagged point, and not only changes of incidents.")

    shards: int = Field(
        8, ge=1, le=1024, description="Parts that the series are divided into: the most workers of use."
    )
    keyed: bool = Field(
        False, description="Each series keeps to one input partition, in order, so no point is held for reordering."
    )
    hold: Duration = Field(
        "5s", description="How long a point waits for earlier ones, unless it is the next step of a regular series."
    )
    silent_after: int = Field(
        5, ge=0, description="Steps that a trained series may miss before a `silent` incident; 0 turns these off."
    )
    silent_grace: Duration = Field("10s", description="How long an overdue series is given to deliver after all.")
    checkpoint_every: Duration = Field("30s", description="The least time between two checkpoints of a shard.")
    session_timeout: Duration = Field("10s", description="How long a dead worker keeps its shards.")
    stall_timeout: Duration = Field("2m", description="How long a worker may make no progress before /healthz fails.")

    max_series: int = Field(
        250_000,
        ge=1,
        description="The most series in the deployment, and so in a worker. Each shard has an equal part.",
    )
    max_held_points: int = Field(
        4_000_000, ge=1, description="The most points held for reordering. Each shard has an equal part."
    )
    max_name_length: int = Field(
        Limits().max_name_length, ge=1, le=65_536, description="The longest name of a series, labels included."
    )
    max_message_bytes: int = Field(Limits().max_message_bytes, ge=1, description="The largest input message.")
    fetch_bytes: int = Field(
        32_768,
        ge=1000,
        le=64 << 20,
        description="The most input to ask of a broker at once. Compressed input may grow 5,000 times in memory.",
    )
    series_expiry: Duration = Field("3d", description="How long a series' state is kept after its last point.")

    export_series: list[str] = Field(
        [], description="Globs of the series whose value, band and score /metrics shows even with no incident."
    )
    max_exported_series: int = Field(200, ge=0, description="The most series that a worker names in /metrics.")

    @field_validator("silent_after")
    @classmethod
    def _silence_can_be_told(cls, steps: int) -> int:
        if steps in (1, 2):
            raise ValueError("it must be 0, or at least 3: with fewer steps, any delay would pass for silence")
        return steps

    @field_validator("notify")
    @classmethod
    def _receivers_differ(cls, receivers: list[Receiver]) -> list[Receiver]:
        by_name(receivers)
        return receivers

    @field_validator("console_url")
    @classmethod
    def _link_can_be_shared(cls, url: str | None) -> str | None:
        if url is None:
            return None
        check_http_url(url)
        if "@" in urlsplit(url).netloc or set(url) & set("?# "):
            raise ValueError("it goes into every notification with a path after it, so give no login, query or space")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        topics = [*(each.topic for each in self.inputs), self.events_topic, self.problems_topic, self.rejects_topic]
        topics += [self.shards_topic, self.evidence_topic]
        for topic in topics:
            if topics.count(topic) > 1:
                raise ValueError(f"the topic {topic} is named twice among the inputs and the other topics")
        return self

    @property
    def shards_topic(self) -> str:
        """The internal topic, with a partition per shard."""
        return f"{self.name}-shards"

    @property
    def evidence_topic(self) -> str:
        """The internal topic from the shards to the correlator, with one partition."""
        return f"{self.name}-evidence"

    def paging(self) -> Paging:
        budget, expiry = parse_duration(self.false_page_every), parse_duration(self.series_expiry)
        return Paging(budget, self.silent_after, expiry, tuple(self.route_by))

    def series_filter(self) -> Callable[[str], bool]:
        """Whether `include` and `exclude` let a series be watched."""
        included, excluded = glob(*self.include or ["*"]), glob(*self.exclude)
        return lambda series: bool(included(series) and not excluded(series))

    def decoder(self, format: str) -> Decoder:
        """A decoder that honours this deployment's filters and limits."""
        limits = Limits(max_name_length=self.max_name_length, max_message_bytes=self.max_message_bytes)
        return Decoder(format, self.include, self.exclude, limits)
