"""A real Redis primary, its replica and a Sentinel on the loopback address."""

import signal
from contextlib import ExitStack, suppress

import redis

from outvote.local import LOOPBACK, Redis, free_port
from outvote.local.programs import REDIS
from outvote.local.server import Server
from tests.support.deployment import wait_for
from tests.support.secure import PASSWORD

SERVICE = "outvote"
SENTINEL_PASSWORD = "battery-staple-9"
# Milliseconds. With Sentinel's own periods, a failover takes more than ten seconds.
# It promotes only a replica heard from within five ping periods, and asks once a second while the primary is down.
PERIODS = {"info-period": 100, "ping-period": 400, "publish-period": 100, "ask-period": 100, "tilt-period": 1000}


def tls_options(port, certificates):
    """For a server that speaks TLS alone, to its clients and to its peers."""
    return {
        "port": 0,
        "tls-port": port,
        "tls-cert-file": certificates.identity,
        "tls-key-file": certificates.identity,
        "tls-ca-cert-file": certificates.authority,
        "tls-auth-clients": "no",
        "tls-replication": "yes",
    }


class Sentinel(Server):
    ready_line = "+monitor master"

    def __init__(self, directory, port, options):
        super().__init__(directory, port)
        self._options = {"bind": LOOPBACK, "port": port} | options

    def prepare(self):
        file = self.directory / "sentinel.conf"
        file.write_text("".join(f"{name} {value}\n" for name, value in self._options.items()))
        return [REDIS.find(), file, "--sentinel"]


class ReplicatedRedis(ExitStack):
    """`url` leads through the Sentinel. With `certificates`, all three ask for TLS and a password."""

    def __init__(self, directory, certificates=None):
        super().__init__()
        self._certificates = certificates
        self.primary = self._server(directory / "first")
        self.replica = self._server(directory / "second")
        port = free_port()
        options = {
            "sentinel monitor": f"{SERVICE} {LOOPBACK} {self.primary.port} 1",
            "sentinel down-after-milliseconds": f"{SERVICE} 1000",
            "sentinel failover-timeout": f"{SERVICE} 3000",
        }
        self.url = f"redis+sentinel://{LOOPBACK}:{port}/{SERVICE}"
        if certificates:
            options |= tls_options(port, certificates)
            options |= {"requirepass": SENTINEL_PASSWORD, "sentinel auth-pass": f"{SERVICE} {PASSWORD}"}
            self.url = (
                f"rediss+sentinel://:{PASSWORD}@{LOOPBACK}:{port}/{SERVICE}/0"
                f"?sentinel_password={SENTINEL_PASSWORD}&ssl_ca_certs={certificates.authority}"
            )
        self.sentinel = Sentinel(directory / "sentinel", port, options)

    def __enter__(self):
        with ExitStack() as starting:
            for server in self.primary, self.replica:
                starting.callback(server.stop, signal.SIGKILL)
                server.start()
            self.ask(self.replica, "REPLICAOF", LOOPBACK, self.primary.port)
            wait_for(self._replicates, "the replica to follow")
            starting.callback(self.sentinel.stop, signal.SIGKILL)
            self.sentinel.start()
            self.ask(self.sentinel, "SENTINEL", "DEBUG", *(word for period in PERIODS.items() for word in period))
            wait_for(self._can_fail_over, "Sentinel to find the replica")
            self.push(starting.pop_all())
        return self

    def failover(self, how):
        """`how` is "planned" or "kill". Returns when the two servers have changed places."""
        if how == "kill":
            self.primary.stop(signal.SIGKILL)
        else:
            assert how == "planned"
            wait_for(self._begin_failover, "Sentinel to begin")
        wait_for(lambda: self._elected() == self.replica.port, "the election")
        self.primary, self.replica = self.replica, self.primary
        if not self.replica.process:
            self.replica.start()
        wait_for(lambda: self._replicates() and self._can_fail_over(), "the old primary to follow")

    def ask(self, server, *command):
        options = {}
        if self._certificates:
            password = SENTINEL_PASSWORD if isinstance(server, Sentinel) else PASSWORD
            options = {"ssl": True, "ssl_ca_certs": str(self._certificates.authority), "password": password}
        with redis.Redis(LOOPBACK, server.port, **options) as client:
            return client.execute_command(*command)

    def _server(self, directory):
        port = free_port()
        options = {"repl-diskless-sync-delay": 0}
        if self._certificates:
            options |= tls_options(port, self._certificates) | {"requirepass": PASSWORD, "masterauth": PASSWORD}
        return Redis(directory, port, [word for name, value in options.items() for word in (f"--{name}", str(value))])

    def _begin_failover(self):
        with suppress(redis.ResponseError):  # while it has no recent news of the replica
            return self.ask(self.sentinel, "SENTINEL", "FAILOVER", SERVICE)

    def _elected(self):
        return self.ask(self.sentinel, "SENTINEL MASTER", SERVICE)["port"]

    def _replicates(self):
        return self.ask(self.replica, "INFO", "replication").get("master_link_status") == "up"

    def _can_fail_over(self):
        replicas = self.ask(self.sentinel, "SENTINEL SLAVES", SERVICE)
        return any(each["flags"] == "slave" and each["master-link-status"] == "ok" for each in replicas)
