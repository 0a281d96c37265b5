"""A local Apache Kafka: one KRaft node that is both broker and controller."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from detectors.core.errors import OutvoteError
from outvote.local.jars import kafka_jars
from outvote.local.ports import LOOPBACK, free_port
from outvote.local.process import Process
from outvote.local.programs import JAVA
from outvote.local.server import Server

JAVA_OPTIONS = (
    # A small heap, the simplest collector and the quick compiler: the node shares its machine with the workers.
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)

ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "log.dirs": "data",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    # The default would take a quarter of the heap at the start.
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    # The defaults wait seconds for nodes and consumers that will not come.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1_000,
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4_000,
    "controller.quorum.election.timeout.ms": 200,
}


class Kafka(Server):
    """`properties` override the broker's settings. `format_options` and `cluster` go to `kafka-storage format`."""

    ready_line = "Kafka Server started"

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
        cluster: str | None = None,
    ) -> None:
        super().__init__(directory, port)
        controller = f"{LOOPBACK}:{free_port()}"
        self._properties = {
            **ONE_SMALL_NODE,
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            **(properties or {}),
        }
        cluster = cluster or base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._format_options = [f"--cluster-id={cluster}", *format_options]

    def prepare(self) -> list[str | Path]:
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        java: list[str | Path] = [JAVA.find(), *JAVA_OPTIONS, "-cp", kafka_jars() / "*"]
        if not (self.directory / "data" / "meta.properties").exists():
            self._format(java, config)
        return [*java, "kafka.Kafka", config]

    def _format(self, java: list[str | Path], config: Path) -> None:
        options = [f"--config={config}", *self._format_options]
        with Process([*java, "kafka.tools.StorageTool", "format", *options], self.directory / "format.log") as tool:
            if tool.child.wait():
                raise OutvoteError(f"cannot prepare Kafka's directory {self.directory}: {tool.failure_line()}")
