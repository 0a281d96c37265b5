"""How to reach Kafka, and what to say when it cannot be reached."""

import logging
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import aiokafka.errors
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from stream_app.access.admin import Admin
from stream_app.access.oauth import ClientCredentials, MskSigner, Tokens, shared_tokens

# Long enough for TLS and SCRAM on a busy broker, short enough for a person who mistyped an address.
PROBE_TIMEOUT = 8 * SECOND
# A frozen broker keeps its connections open. After this long with no answer, a client asks the others.
REQUEST_SECONDS = 5

# Without a handler, Python prints aiokafka's every retry around the one line that says what is wrong.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

_LIBRDKAFKA = {
    "log_level": 0,  # it would print each retry
    "allow.auto.create.topics": False,
    "socket.timeout.ms": REQUEST_SECONDS * SECOND,
    "socket.connection.setup.timeout.ms": REQUEST_SECONDS * SECOND,
    "socket.nagle.disable": True,
    "topic.metadata.refresh.interval.ms": REQUEST_SECONDS * SECOND,
    "reconnect.backoff.max.ms": SECOND,
}
_ADDRESS = re.compile(r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+):(?P<port>\d{1,5})")
_REPORTER = re.compile(r"(?:\w+://)?(\S+:\d+)/\d+:")  # a broker that the client knows by its number
# As RFC 7628 allows.
_ExtensionName = Annotated[str, Field(pattern="^[A-Za-z]+$")]
_ExtensionValue = Annotated[str, Field(pattern="^[ -~]+$")]


class KafkaRefused(OutvoteError):
    """Trying again would not help."""


class KafkaConnection(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    kafka: str = Field("127.0.0.1:9092", description="Kafka's bootstrap servers, as host:port[,host:port].")
    kafka_tls: bool = Field(False, description="Use TLS, and verify the broker. Implied by either file below.")
    kafka_ca_file: Path | None = Field(None, description="PEM authorities to trust in place of the system's.")
    kafka_cert_file: Path | None = Field(None, description="PEM client certificate, for mutual TLS.")
    kafka_key_file: Path | None = Field(None, description="Its unencrypted key, if that is in a file of its own.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = Field(
        None, description="Log in with SASL by this mechanism."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_oauth_token_url: str | None = Field(
        None, pattern="^https?://", repr=False, description="For OAUTHBEARER: the OAuth server's token endpoint."
    )
    kafka_oauth_client_id: str | None = Field(None, description="The client that asks it for tokens.")
    kafka_oauth_client_secret: SecretStr | None = Field(None, description="That client's secret.")
    kafka_oauth_scope: str | None = Field(None, description="The scope to ask for.")
    kafka_oauth_ca_file: Path | None = Field(None, description="PEM authorities to trust for the token endpoint.")
    kafka_oauth_extensions: dict[_ExtensionName, _ExtensionValue] = Field(
        {}, description="SASL extensions to send with a token, such as `logicalCluster`."
    )
    kafka_msk_region: str | None = Field(
        None, pattern="^[a-z0-9-]+$", description="Log in to Amazon MSK in this region with IAM, over TLS."
    )

    @field_validator("kafka")
    @classmethod
    def _addresses_are_whole(cls, text: str) -> str:
        addresses = [address.strip() for address in text.split(",")]
        for address in addresses:
            parts = _ADDRESS.fullmatch(address)
            if not parts or not 0 < int(parts["port"]) < 2**16:
                # The text is not repeated, as a URL could hold a password.
                raise ValueError("write host:port[,host:port], as in 127.0.0.1:9092")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        by_password = self.kafka_username, self.kafka_password
        by_client = self.kafka_oauth_token_url, self.kafka_oauth_client_id, self.kafka_oauth_client_secret
        if self.kafka_msk_region:
            if self._mechanism != "OAUTHBEARER" or any(by_password + by_client):
                raise ValueError("kafka_msk_region is a login of its own: remove the other SASL and OAuth settings")
        elif self._mechanism == "OAUTHBEARER" or any(by_client):
            if self._mechanism != "OAUTHBEARER" or not all(by_client) or any(by_password):
                raise ValueError(
                    "OAuth needs kafka_sasl_mechanism OAUTHBEARER with kafka_oauth_token_url, kafka_oauth_client_id "
                    "and kafka_oauth_client_secret, or else kafka_msk_region, and no kafka_username or kafka_password"
                )
        elif any(sasl := (self._mechanism, *by_password)) and not all(sasl):
            raise ValueError("SASL needs all of kafka_sasl_mechanism, kafka_username and kafka_password")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        return self

    @property
    def bootstrap_servers(self) -> list[str]:
        return self.kafka.split(",")

    def ssl_context(self) -> ssl.SSLContext | None:
        """None when TLS is off."""
        if "SSL" not in self._protocol:
            return None
        with _reading("kafka_ca_file", self.kafka_ca_file):
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
        if self.kafka_cert_file:
            with _reading("kafka_cert_file and its key", self.kafka_cert_file):
                # With no password at all, OpenSSL would stop to ask for one.
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        return context

    def librdkafka_options(self, name: str = "outvote") -> dict[str, Any]:
        """For a client of confluent-kafka."""
        options: dict[str, Any] = {
            "bootstrap.servers": self.kafka,
            "client.id": name,
            "security.protocol": self._protocol,
        }
        if self.ssl_context():
            system = ssl.get_default_verify_paths()
            files = {
                "ssl.ca.location": self.kafka_ca_file or system.cafile or system.capath,
                "ssl.certificate.location": self.kafka_cert_file,
                "ssl.key.location": self.kafka_key_file or self.kafka_cert_file,
            }
            options |= {key: str(path) for key, path in files.items() if path}
        if tokens := self.tokens():
            options |= {"sasl.mechanism": self._mechanism, "oauth_cb": tokens.for_librdkafka}
        return _LIBRDKAFKA | options | self._login("sasl.mechanism", "sasl.username", "sasl.password")

    def aiokafka_options(self) -> dict[str, Any]:
        tokens = self.tokens()
        return {
            "bootstrap_servers": self.bootstrap_servers,
            "security_protocol": self._protocol,
            "ssl_context": self.ssl_context(),
            **({"sasl_mechanism": self._mechanism, "sasl_oauth_token_provider": tokens} if tokens else {}),
            **self._login("sasl_mechanism", "sasl_plain_username", "sasl_plain_password"),
        }

    def tokens(self) -> Tokens | None:
        """None unless the login is by OAUTHBEARER."""
        extensions = tuple(self.kafka_oauth_extensions.items())
        if self.kafka_msk_region:
            return shared_tokens(MskSigner(self.kafka_msk_region), extensions)
        url, client, secret = self.kafka_oauth_token_url, self.kafka_oauth_client_id, self.kafka_oauth_client_secret
        if not (url and client and secret):
            return None
        issuer = ClientCredentials(
            url, client, secret.get_secret_value(), self.kafka_oauth_scope, self.kafka_oauth_ca_file
        )
        return shared_tokens(issuer, extensions)

    @property
    def _mechanism(self) -> str | None:
        return self.kafka_sasl_mechanism or ("OAUTHBEARER" if self.kafka_msk_region else None)

    @property
    def _protocol(self) -> str:
        tls = self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file or self.kafka_msk_region
        transport = "SSL" if tls else "PLAINTEXT"
        return f"SASL_{transport}" if self._mechanism else transport

    def _login(self, *keys: str) -> dict[str, Any]:
        if self.kafka_password is None:
            return {}
        values = self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password.get_secret_value()
        return dict(zip(keys, values, strict=True))

    def consumer(self, name: str, options: Mapping[str, Any]) -> Consumer:
        """It joins the group `name` only if it subscribes, and commits only when told to."""
        group = {"group.id": name, "enable.auto.commit": False, "enable.auto.offset.store": False}
        return Consumer({**self.librdkafka_options(name), **group, **options})

    def producer(self, name: str, options: Mapping[str, Any]) -> Producer:
        """It keeps each partition's records in order, and gives a key the partition that Java's client would."""
        orderly = {"enable.idempotence": True, "partitioner": "murmur2_random"}
        return Producer({**self.librdkafka_options(name), **orderly, **options})

    def admin(self) -> Admin:
        return Admin(self.librdkafka_options())

    def ensure_topic(self, topic: str, partitions: int = -1, configs: Mapping[str, str] | None = None) -> int:
        """Create a topic unless it exists, and return how many partitions it has. -1 is the broker's default."""
        with self.explained(f"create the topic {topic}"):
            return self.admin().ensure(topic, partitions, configs).partitions

    def check(self) -> None:
        """Raise unless Kafka lets us in, at a bootstrap address and then at an address that it advertises.

        The clients retry every failure until a timeout and then forget its cause, so this listens to their reports.
        """
        if tokens := self.tokens():
            tokens.current()
        advertised = self._brokers_known_to(self.bootstrap_servers)
        if not set(advertised) & set(self.bootstrap_servers):
            self._brokers_known_to(advertised)

    def _brokers_known_to(self, addresses: list[str]) -> list[str]:
        reports: list[KafkaError] = []
        # All addresses are dialled at once, so that dead ones time out together.
        options = {"bootstrap.servers": ",".join(addresses), "enable.sparse.connections": False}
        client = AdminClient(self.librdkafka_options() | options | {"error_cb": reports.append})
        for share in 1 / 16, 1 / 16, 1 / 8, 1 / 4, 1 / 2:
            client.poll(0)  # lets it ask for a token
            with suppress(KafkaException):
                brokers = client.list_topics(timeout=share * PROBE_TIMEOUT / SECOND).brokers.values()
                return [
                    f"[{each.host}]:{each.port}" if ":" in each.host else f"{each.host}:{each.port}" for each in brokers
                ]
            client.poll(0)
            if any(report.code() == KafkaError._ALL_BROKERS_DOWN for report in reports):
                break
        dialled = {found[1] for report in reports if (found := _REPORTER.match(report.str()))} or set(addresses)
        if advertised := ",".join(sorted(dialled - set(self.bootstrap_servers))):
            remedy = "Its advertised.listeners must name an address that this machine can reach"
            raise OutvoteError(
                f"Kafka at {self.kafka} sends clients on to {advertised}: {self._diagnosis(reports, remedy)}"
            )
        remedy = "Start one with `outvote local`, or set --kafka or OUTVOTE_KAFKA"
        raise OutvoteError(f"Kafka at {','.join(addresses)}: {self._diagnosis(reports, remedy)}")

    def _diagnosis(self, reports: list[KafkaError], if_unreachable: str) -> str:
        told = " ".join(report.str() for report in reports if report.code() != KafkaError._ALL_BROKERS_DOWN)
        if "mechanism handshake failed" in told:
            return f"{self._mechanism} is not offered on this port. Check kafka_sasl_mechanism"
        if any(report.code() == KafkaError._AUTHENTICATION for report in reports):
            if self.tokens():
                return "token refused. Check that the broker trusts its issuer and audience, or for MSK the IAM policy"
            return f"login of {self.kafka_username!r} refused. Check kafka_username and kafka_password"
        if "certificate verify failed" in told:
            return "certificate not trusted. Check kafka_ca_file and the host's name"
        # Of a connection that was closed in good order, the client reports only that all brokers are down.
        if (reports and not told) or re.search("SSL|Disconnected|Invalid response size|Receive failed", told):
            return "it hung up. Check that kafka_tls, kafka_cert_file and kafka_sasl_mechanism suit this port"
        cause = "cannot connect" if re.search("Connect to|Failed to (connect|resolve)", told) else "no answer"
        return f"{cause}. {if_unreachable}"

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turn either client's errors into one line that says what Kafka was asked to do."""
        try:
            yield
        except (KafkaException, aiokafka.errors.KafkaError) as error:
            raise OutvoteError(f"Kafka at {self.kafka} failed to {doing}: {cause_of(error)}") from error


def cause_of(error: Exception) -> str:
    return error.args[0].str() if isinstance(error, KafkaException) else str(error)


def checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    """Raise the first of the errors that a client gives partition by partition."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers


@contextmanager
def _reading(setting: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutvoteError(f"cannot load {setting}, {path}: {error.strerror}") from error
