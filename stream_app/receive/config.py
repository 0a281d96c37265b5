"""What an operator may set about the receiver."""

from pydantic import Field, SecretStr

from stream_app.config import WorkerConfig


class ReceiverConfig(WorkerConfig):
    """The receiver shares the workers' Kafka, filters and limits."""

    receive_host: str = Field("127.0.0.1", description="The address on which `outvote receive` listens.")
    receive_port: int = Field(9201, ge=0, le=65535, description="Its port; 0 takes a free one.")
    receive_token: SecretStr | None = Field(
        None, description="The bearer token that senders must give. Required on any address but loopback."
    )
    receive_without_token: bool = Field(False, description="Let anyone who can reach such an address write.")
    receive_drop_labels: list[str] = Field(
        ["prometheus", "prometheus_replica", "__replica__"],
        description="Labels to leave out of names. Senders that differ only in these are replicas, and count once.",
    )
    receive_retire_stale: bool = Field(
        True, description="A stale marker retires its series. If off, a series that ends falls silent."
    )
    receive_max_bytes: int = Field(32 << 20, ge=1, le=1 << 30, description="The largest request, once decompressed.")
