"""A real Kubernetes API server and its etcd, on loopback. With no controller and no node, no pod ever runs."""

import json
import secrets
import ssl

import httpx

from outvote.local import LOOPBACK, free_port
from outvote.local.programs import Program
from outvote.local.server import Server
from tests.support.secure import make_certificates

ETCD = Program("etcd", "etcd", (3, 4))
API_SERVER = Program("kube-apiserver", "kubernetes-server", (1, 29), alone=True)


class Etcd(Server):
    ready_line = "ready to serve client requests"

    def prepare(self):
        clients, peers = f"http://{self.address}", f"http://{LOOPBACK}:{free_port()}"
        urls = {"listen-client": clients, "advertise-client": clients, "listen-peer": peers}
        options = [f"--{name}-urls={url}" for name, url in (urls | {"initial-advertise-peer": peers}).items()]
        return [ETCD.find(), "--data-dir=data", f"--initial-cluster=default={peers}", *options]


class ApiServer(Server):
    """`http` is a client with every right, and `kubeconfig` gives Helm the same."""

    def __init__(self, directory, etcd):
        super().__init__(directory)
        self._etcd, self.kubeconfig = etcd, self.directory / "kubeconfig"

    def prepare(self):
        certificates, token, url = make_certificates(self.directory), secrets.token_hex(), f"https://{self.address}"
        (self.directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.kubeconfig.touch(0o600)
        cluster = {"server": url, "certificate-authority": str(certificates.authority)}
        config = {
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        self.kubeconfig.write_text(json.dumps(config))
        trusted, login = ssl.create_default_context(cafile=certificates.authority), {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(base_url=url, verify=trusted, headers=login, timeout=120, trust_env=False)
        options = {
            "etcd-servers": f"http://{self._etcd.address}",
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",  # any other refuses a loopback address
            "secure-port": self.port,
            "tls-cert-file": certificates.identity,
            "tls-private-key-file": certificates.identity,
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": url,
            "service-account-key-file": certificates.identity,
            "service-account-signing-key-file": certificates.identity,
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        return [API_SERVER.find(), *(f"--{name}={value}" for name, value in options.items())]

    def is_ready(self, process):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False
