"""Three real Kafka nodes that replicate every topic."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError

from outvote.local import LOOPBACK, Kafka, free_port
from tests.support.deployment import wait_for

NODES = 1, 2, 3
CLUSTER_ID = "b3V0dm90ZS10ZXN0LWNsdQ"


class Cluster(ExitStack):
    def __init__(self, directory):
        super().__init__()
        ports, controllers = ({node: free_port() for node in NODES} for _ in range(2))
        shared = {
            "controller.quorum.voters": ",".join(f"{node}@{LOOPBACK}:{port}" for node, port in controllers.items()),
            "controller.quorum.election.timeout.ms": 1000,
            "broker.session.timeout.ms": 9000,  # Kafka's default, for which a frozen broker stays leader
            "broker.heartbeat.interval.ms": 1000,
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
        }
        self.brokers = []
        for node in NODES:
            listeners = f"CLIENT://{LOOPBACK}:{ports[node]},CONTROLLER://{LOOPBACK}:{controllers[node]}"
            properties = shared | {"node.id": node, "listeners": listeners}
            self.brokers.append(Kafka(directory / f"node-{node}", ports[node], properties, cluster=CLUSTER_ID))
        self.address = ",".join(broker.address for broker in self.brokers)

    def __enter__(self):
        for broker in self.brokers:
            self.callback(broker.stop, signal.SIGKILL)
        self.start()
        return self

    def start(self):
        with ThreadPoolExecutor() as pool:  # none is ready before it has a quorum
            list(pool.map(Kafka.start, self.brokers))

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address.split(","))

    def partitions(self):
        with self.admin() as admin:
            topics = admin.describe_topics()
        return {
            TopicPartition(topic["name"], each["partition_index"]): each
            for topic in topics
            for each in topic["partitions"]
        }

    def leaders(self):
        """The brokers that lead a partition."""
        return [self.brokers[node - 1] for node in sorted({each["leader_id"] for each in self.partitions().values()})]

    def wait_until_whole(self):
        def whole():
            with suppress(KafkaError):
                return all(len(each["isr_nodes"]) == len(NODES) for each in self.partitions().values())

        wait_for(whole, "every replica to be in sync")

    def elect_other_leaders(self, random):
        """For every partition, that of the consumer groups included. The old leaders stay replicas."""
        replicas = {}
        for at, each in self.partitions().items():
            others = [node for node in NODES if node != each["leader_id"]]
            replicas[at] = [*random.sample(others, 2), each["leader_id"]]

        def elected():
            with self.admin() as admin, suppress(KafkaError):
                admin.alter_partition_reassignments(replicas)
                admin.elect_leaders(0, raise_errors=False)
            return all(each["leader_id"] == replicas[at][0] for at, each in self.partitions().items() if at in replicas)

        wait_for(elected, "the election")
