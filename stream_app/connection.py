"""How to reach Kafka, and what to say when it cannot be reached."""

import asyncio
import logging
import re
import ssl
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import aiokafka.errors
import kafka.errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest
from kafka import KafkaAdminClient
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError

# Long enough for TLS and SCRAM on a busy broker, short enough for a person who mistyped an address.
PROBE_TIMEOUT = 5 * SECOND
# Topics of many partitions take a while to get their leaders.
TOPIC_TIMEOUT = 60 * SECOND

# Without a handler, Python prints aiokafka's every retry around the one line that says what is wrong.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>\d{1,5})")


class KafkaConnection(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    kafka: str = Field("127.0.0.1:9092", description="Kafka's bootstrap servers, as host:port[,host:port].")
    kafka_tls: bool = Field(False, description="Use TLS, and verify the broker. Implied by either file below.")
    kafka_ca_file: Path | None = Field(None, description="PEM authorities to trust in place of the system's.")
    kafka_cert_file: Path | None = Field(None, description="PEM client certificate, for mutual TLS.")
    kafka_key_file: Path | None = Field(None, description="Its unencrypted key, if that is in a file of its own.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = Field(
        None, description="Log in with SASL by this mechanism."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")

    @field_validator("kafka")
    @classmethod
    def _addresses_are_whole(cls, text: str) -> str:
        addresses = [address.strip() for address in text.split(",")]
        for address in addresses:
            _host_and_port(address)
        return ",".join(addresses)

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        sasl = (self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password)
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of kafka_sasl_mechanism, kafka_username and kafka_password")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        return self

    @property
    def bootstrap_servers(self) -> list[str]:
        return self.kafka.split(",")

    def ssl_context(self) -> ssl.SSLContext | None:
        """None when TLS is off."""
        if not (self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file):
            return None
        with _reading("kafka_ca_file", self.kafka_ca_file):
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
        if self.kafka_cert_file:
            with _reading("kafka_cert_file and its key", self.kafka_cert_file):
                # With no password at all, OpenSSL would stop to ask for one.
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        return context

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any client of kafka-python or aiokafka, which name them alike."""
        return {"bootstrap_servers": self.bootstrap_servers, **self._security_options()}

    def _security_options(self) -> dict[str, Any]:
        context = self.ssl_context()
        transport = "SSL" if context else "PLAINTEXT"
        if self.kafka_password is None:
            return {"security_protocol": transport, "ssl_context": context}
        return {
            "security_protocol": f"SASL_{transport}",
            "ssl_context": context,
            "sasl_mechanism": self.kafka_sasl_mechanism,
            "sasl_plain_username": self.kafka_username,
            "sasl_plain_password": self.kafka_password.get_secret_value(),
        }

    def check(self) -> None:
        """Raise unless Kafka lets us in, at a bootstrap address and then at an address that it advertises.

        The clients retry every failure until a timeout and then forget its cause, so this connects once by itself.
        """
        remedy = "Start one with `outvote local`, or set --kafka or OUTVOTE_KAFKA"
        advertised = self._brokers_known_to(self.bootstrap_servers, "Kafka at", remedy)
        if not set(advertised) & set(self.bootstrap_servers):
            remedy = "Its advertised.listeners must name an address that this machine can reach"
            self._brokers_known_to(advertised, f"Kafka at {self.kafka} sends clients on to", remedy)

    def _brokers_known_to(self, addresses: list[str], subject: str, remedy: str) -> list[str]:
        # Threads, so that dead addresses time out together and the caller's event loop is left alone.
        with ThreadPoolExecutor(len(addresses)) as pool:
            probes = [pool.submit(asyncio.run, self._probe(address)) for address in addresses]
        failures = []
        for probe in probes:
            try:
                return probe.result()
            except (OSError, ValueError, aiokafka.errors.KafkaError) as error:
                failures.append(error)
        raise OutvoteError(f"{subject} {','.join(addresses)}: {self._diagnosis(failures[0], remedy)}")

    async def _probe(self, address: str) -> list[str]:
        options = self._security_options()
        connection = await create_conn(*_host_and_port(address), request_timeout_ms=PROBE_TIMEOUT, **options)
        try:
            metadata = await connection.send(MetadataRequest([]))
        finally:
            await connection.close()
        return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for _, host, port, *_ in metadata.brokers]

    def _diagnosis(self, error: Exception, if_unreachable: str) -> str:
        match error:
            case aiokafka.errors.SaslAuthenticationFailed():
                return f"login of {self.kafka_username!r} refused. Check kafka_username and kafka_password"
            case aiokafka.errors.UnsupportedSaslMechanismError() | aiokafka.errors.IllegalSaslStateError():
                return f"{self.kafka_sasl_mechanism} is not offered on this port. Check kafka_sasl_mechanism"
            case ssl.SSLCertVerificationError():
                return f"certificate not trusted ({error.verify_message}). Check kafka_ca_file and the host's name"
            case ssl.SSLError() | ConnectionResetError() | aiokafka.errors.KafkaError() | ValueError():
                return "it hung up. Check that kafka_tls, kafka_cert_file and kafka_sasl_mechanism suit this port"
        cause = "no answer" if isinstance(error, TimeoutError) else "cannot connect"
        return f"{cause}. {if_unreachable}"

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turn either client's errors into one line that says what Kafka was asked to do."""
        try:
            yield
        except (kafka.errors.KafkaError, aiokafka.errors.KafkaError) as error:
            raise OutvoteError(f"Kafka at {self.kafka} failed to {doing}: {error}") from error

    @contextmanager
    def admin(self, doing: str) -> Iterator[KafkaAdminClient]:
        with self.explained(doing), KafkaAdminClient(**self.client_options()) as client:
            yield client

    def ensure_topic(self, topic: str, partitions: int = -1, configs: Mapping[str, str] | None = None) -> int:
        """Create a topic unless it exists, and return how many partitions it has. -1 is the broker's default."""
        with self.admin(f"create the topic {topic}") as admin:
            # Looking first lets a user who may not create topics use those that exist.
            if topic not in admin.list_topics():
                wanted = {topic: {"num_partitions": partitions, "configs": dict(configs or {})}}
                try:
                    admin.create_topics(wanted)
                except kafka.errors.TopicAlreadyExistsError:
                    pass  # Another worker was quicker.
                except kafka.errors.KafkaError as error:
                    raise OutvoteError(
                        f"Kafka at {self.kafka} refused to create the topic {topic!r} ({type(error).__name__}): "
                        "check its name, or have it created"
                    ) from error
            admin.wait_for_topics([topic], TOPIC_TIMEOUT)
            return len(admin.describe_topics([topic])[0]["partitions"])


def _host_and_port(address: str) -> tuple[str, int]:
    parts = _ADDRESS.fullmatch(address)
    if not parts or not 0 < int(parts["port"]) < 2**16:
        # The text is not repeated, as a URL could hold a password.
        raise ValueError("write host:port[,host:port], as in 127.0.0.1:9092")
    return parts["ipv6"] or parts["host"], int(parts["port"])


@contextmanager
def _reading(setting: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutvoteError(f"cannot load {setting}, {path}: {error.strerror}") from error
