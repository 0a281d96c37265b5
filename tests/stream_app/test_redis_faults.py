"""Failovers, a full Redis and a Redis that cannot serve, on real servers."""

import socket
import threading
import uuid
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from detectors.core.errors import OutvoteError
from outvote.local import LOOPBACK, Redis, free_port
from stream_app.checkpoints.store import CHUNK_BYTES, Checkpoint, Fenced, Store
from stream_app.detect.checkpointer import ShardCheckpointer
from stream_app.detect.manifest import MANIFEST
from stream_app.monitoring import metrics
from stream_app.redis_calls import RedisCalls
from tests.support import fleet
from tests.support.deployment import Deployment, metric, wait_for
from tests.support.pipeline import Pipeline
from tests.support.secure import PASSWORD, make_certificates
from tests.support.sentinel import SENTINEL_PASSWORD, SERVICE, ReplicatedRedis
from tests.support.shell import run_outvote
from training.store.registry import KEPT_VERSIONS, Registry, connect, explained

pytestmark = pytest.mark.servers
SMALL = Checkpoint(b"manifest", b"engine")


class Address(ThreadingTCPServer):
    """Like a managed server's host name: new connections lead to `target`, and open ones stay where they are."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__((LOOPBACK, 0), self.Relay)
        self.target, self.url = target, f"redis://{LOOPBACK}:{self.server_address[1]}/0"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection((LOOPBACK, self.server.target.port)) as server:
                threading.Thread(target=self.copy, args=(server, self.request), daemon=True).start()
                self.copy(self.request, server)

        def copy(self, source, sink):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)


@pytest.fixture
def server(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def flow(server, monkeypatch):
    flow, points = Pipeline(server.url, monkeypatch), fleet.live(3, 10)
    flow.train(points.names)
    flow.stream(points)
    return flow


def saved(checkpointer, flow, owned):
    owned.state.topic_id = "an-id"
    flow.idle(1)
    flow.detect(owned.state)
    checkpointer.save(owned, checkpointer.snapshot(owned))
    return owned


def copy_of(client):
    """A function that puts the keys back as they are now, as the promotion of a lagging replica would."""
    dumps = {key: client.dump(key) for key in client.scan_iter()}

    def roll_back():
        client.flushdb()
        for key, dump in dumps.items():
            client.restore(key, 0, dump)

    return roll_back


def faults(kind):
    return metrics.REGISTRY.get_sample_value("outvote_faults_total", {"kind": kind})


def test_checkpoints_and_models_follow_an_address_to_the_new_primary(tmp_path, server):
    with (
        Redis(tmp_path / "promoted", options=["--repl-diskless-sync-delay", "0"]) as promoted,
        Address(server) as address,
    ):
        worker, trainer = RedisCalls(connect(address.url), "a"), Registry(connect(address.url), "a")
        store = Store(worker.client, "a", 0)
        store.claim()
        connect(server.url).replicaof(LOOPBACK, promoted.port)
        with pytest.raises(OutvoteError, match="read-only replica"), explained(worker.client):
            Store(worker.client, "a", 0).claim()
        worker.client.ping()
        address.target = promoted

        worker.attempt(lambda: store.save(SMALL))
        assert Store(connect(promoted.url), "a", 0).read() == SMALL
        assert trainer.publish(fleet.model("cpu", 0)).version == 1


@pytest.mark.parametrize("lost", ["claim", "checkpoint"])
def test_an_older_copy_of_redis_fences_no_owner_and_gets_its_checkpoint_again(flow, lost):
    checkpointer, reported = ShardCheckpointer(flow.config, flow.redis), faults("redis_rolled_back")
    earlier = saved(checkpointer, flow, checkpointer.claim(0, None, has_history=False))
    roll_back = copy_of(flow.redis.client)
    owned = saved(checkpointer, flow, checkpointer.claim(0, None, has_history=True))
    if lost == "checkpoint":
        roll_back = copy_of(flow.redis.client)
        saved(checkpointer, flow, owned)
    checkpointer.verify([owned])
    assert checkpointer.most_due([owned], 0) is None

    roll_back()
    checkpointer.verify([owned])
    checkpointer.verify([owned])
    assert checkpointer.most_due([owned], 0) is owned
    assert faults("redis_rolled_back") == reported + 1
    with pytest.raises(Fenced):
        earlier.store.save(SMALL)
    assert MANIFEST.decode(saved(checkpointer, flow, owned).store.manifest()).offset == owned.state.offset


def test_an_older_checkpoint_does_not_replace_the_state_in_memory(flow):
    checkpointer = ShardCheckpointer(flow.config, flow.redis)
    owned = saved(checkpointer, flow, checkpointer.claim(0, None, has_history=False))
    roll_back = copy_of(flow.redis.client)
    saved(checkpointer, flow, owned)
    roll_back()
    again = checkpointer.claim(0, owned, has_history=True)
    assert again.state is owned.state and again.is_behind


def test_pins_that_were_lost_just_before_a_checkpoint_are_written_again(flow):
    checkpointer = ShardCheckpointer(flow.config, flow.redis)
    owned = checkpointer.claim(0, None, has_history=False)
    roll_back = copy_of(flow.redis.client)
    saved(checkpointer, flow, owned)
    roll_back()
    for _ in range(2):
        saved(checkpointer, flow, owned)
    for _ in range(KEPT_VERSIONS):
        flow.train(fleet.names(3))
    assert flow.registry.load([(fleet.names(3)[0], 1)]) != [None]


@pytest.mark.parametrize("refusal", [("maxmemory", 1, 0), ("min-replicas-to-write", 1, 0)], ids=lambda each: each[0])
def test_a_shard_changes_hands_in_a_redis_that_refuses_writes(flow, refusal):
    setting, refusing, accepting = refusal
    checkpointer = ShardCheckpointer(flow.config, flow.redis)
    earlier = saved(checkpointer, flow, checkpointer.claim(0, None, has_history=False))
    flow.redis.client.config_set(setting, refusing)
    flow.redis.abandon()  # so that a claim which has to wait raises

    owned = checkpointer.claim(0, None, has_history=True)
    assert owned.state.offset == earlier.state.offset and len(owned.state.engine) == 3
    checkpointer.verify([owned])
    assert saved(checkpointer, flow, owned).is_behind

    flow.redis.client.config_set(setting, accepting)
    checkpointer.verify([owned])
    with pytest.raises(Fenced):
        earlier.store.save(SMALL)
    assert not saved(checkpointer, flow, owned).is_behind


def test_a_checkpoint_that_does_not_fit_leaves_the_last_one_and_no_draft(server):
    client = connect(server.url)
    store = Store(client, "a", 0)
    store.claim()
    store.save(SMALL)
    client.config_set("maxmemory", client.info()["used_memory"] + 6 * CHUNK_BYTES)
    with pytest.raises(OutvoteError, match=r"is full. Raise its maxmemory"), explained(client):
        store.save(Checkpoint(b"manifest", bytes(12 * CHUNK_BYTES)))
    assert store.read() == SMALL and not client.keys("a:*:draft:*")


def test_a_claim_drops_the_draft_of_a_killed_owner(redis_url, monkeypatch):
    client, name = connect(redis_url), uuid.uuid4().hex
    killed = Store(client, name, 0)
    killed.claim()
    monkeypatch.setattr(client, "rpushx", lambda *_: exit())
    with pytest.raises(SystemExit):
        killed.save(SMALL)
    assert client.keys(f"{name}:*:draft:*")
    Store(client, name, 0).claim()
    assert not client.keys(f"{name}:*:draft:*")


def test_a_shard_that_cannot_be_saved_does_not_keep_the_others_from_it(flow):
    checkpointer = ShardCheckpointer(flow.config, flow.redis)
    shards = [checkpointer.claim(number, None, has_history=False) for number in range(2)]
    flow.redis.client.config_set("maxmemory", 1)
    saved(checkpointer, flow, checkpointer.most_due(shards, 0))
    assert checkpointer.most_due(shards, 0) is shards[1]


@pytest.mark.parametrize("database", [0, 1])
def test_a_cluster_is_refused(tmp_path, database):
    options = ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
    with Redis(tmp_path, options=options) as node, pytest.raises(OutvoteError, match=r"Redis Cluster.*single primary"):
        connect(f"redis://{node.address}/{database}")


def test_a_policy_that_evicts_is_refused_without_config_and_a_login_without_info_is_let_in(server, caplog):
    admin = connect(server.url)
    for user, forbidden in ("managed", "-config"), ("strict", "-@dangerous"):
        admin.execute_command("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all", forbidden)
    managed, strict = (server.url.replace("//", f"//{user}:secret@") for user in ("managed", "strict"))
    admin.config_set("maxmemory-policy", "volatile-lru")
    assert connect(managed).ping() and connect(strict).ping()
    assert "forbids INFO" in caplog.text
    for policy in "allkeys-lru", "allkeys-lfu", "allkeys-random":
        admin.config_set("maxmemory-policy", policy)
        with pytest.raises(OutvoteError, match=f"{policy}, which would evict.*noeviction"):
            connect(managed)


def test_commands_reach_redis_through_sentinel_with_tls_and_no_error_shows_a_password(tmp_path, dead_address):
    with ReplicatedRedis(tmp_path, make_certificates(tmp_path)) as servers:
        url = servers.url.replace("@", f"@{dead_address},")
        Registry(connect(url), "outvote").publish(fleet.model("cpu.user", 0))
        assert "cpu.user" in run_outvote("models", "list", cwd=tmp_path, redis=url).stdout
        authority = url.partition("&")[2]
        for wrong, cause in [
            (url.replace(PASSWORD, f"{PASSWORD}x"), f"{SERVICE}' behind Sentinel at .* refused the login"),
            (url.replace(SENTINEL_PASSWORD, f"{SENTINEL_PASSWORD}x"), "Check sentinel_username and sentinel_password"),
            (url.replace(f"/{SERVICE}/", "/other/"), "'other' behind Sentinel .* no Sentinel names a working primary"),
            (url.replace(f"/{SERVICE}/0", ""), "not valid"),
            (url.replace(f":{PASSWORD}", f"user:1/{PASSWORD}"), "not valid"),
            (f"rediss://:{SENTINEL_PASSWORD}@{servers.sentinel.address}?{authority}", "is a Sentinel"),
        ]:
            with pytest.raises(OutvoteError, match=cause) as raised:
                connect(wrong)
            assert PASSWORD not in str(raised.value) and SENTINEL_PASSWORD not in str(raised.value)


def test_workers_score_and_save_through_failovers_and_while_one_joins_a_full_redis(tmp_path, kafka):
    points = fleet.live(12, 120, spike_share=0.03)
    parts = [points[start : start + 30 * 12] for start in range(0, len(points), 30 * 12)]
    with (
        ReplicatedRedis(tmp_path) as servers,
        Deployment(tmp_path, kafka, servers.url, checkpoint_every="1s") as deployment,
    ):
        models, worker = deployment.train(points.names), deployment.start()
        stores = [Store(deployment.redis, deployment.name, shard) for shard in range(4)]

        def offsets():
            return [MANIFEST.decode(store.manifest()).offset for store in stores]

        for how, part in zip(["planned", "kill"], parts, strict=False):
            servers.failover(how)
            before = offsets()
            deployment.send(part)
            wait_for(lambda: all(map(int.__gt__, offsets(), before)), "checkpoints in the new primary")  # noqa: B023
        assert not metric(worker, "faults_total", kind="fenced")

        deployment.redis.config_set("maxmemory", 1)
        deployment.send(parts[2])
        joined = deployment.start()
        deployment.send(parts[3])
        assert deployment.outcome() == fleet.expected(*models, points)
        assert metric(joined, "points_total")
        wait_for(lambda: "is full" in joined.process.output(), "the cause in the log")
