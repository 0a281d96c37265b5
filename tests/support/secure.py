"""Kafka with SASL over TLS and Redis with TLS and a password, under a certificate authority made for the test."""

from dataclasses import dataclass
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from outvote.local import LOOPBACK, Kafka, Redis, free_port

USERNAME = "oncall"
PASSWORD = "correct-horse-7"
LOGIN_SECONDS = 3  # after which a client of SCRAM must log in again


@dataclass(frozen=True)
class Certificates:
    authority: Path
    identity: Path
    """A key and a certificate for the loopback address, good for a server and for a client."""


def make_certificates(directory):
    authority = trustme.CA()
    issued = authority.issue_cert(LOOPBACK)
    # Kafka reads PKCS #8 keys only.
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    certificates = Certificates(directory / "authority.pem", directory / "identity.pem")
    certificates.authority.write_bytes(authority.cert_pem.bytes())
    certificates.identity.write_bytes(key + issued.cert_chain_pems[0].bytes())
    return certificates


class SecureKafka(Kafka):
    """Offers SASL over TLS at `sasl_address` and mutual TLS at `mutual_address`.

    At `misleading_address` it advertises `dead_address`, as a broker in a container often does.
    """

    def __init__(self, directory, certificates, dead_address):
        port = free_port()
        self.sasl_address, self.mutual_address, self.misleading_address, controller = (
            f"{LOOPBACK}:{free_port()}" for _ in range(4)
        )
        honest = f"CLIENT://{LOOPBACK}:{port},SASL://{self.sasl_address},MUTUAL://{self.mutual_address}"
        modules = "org.apache.kafka.common.security"
        properties = {
            "listeners": f"{honest},MISLEADING://{self.misleading_address},CONTROLLER://{controller}",
            "advertised.listeners": f"{honest},MISLEADING://{dead_address}",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": (
                "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,MISLEADING:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": certificates.identity,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificates.authority,
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.sasl.scram-sha-512.connections.max.reauth.ms": LOGIN_SECONDS * 1000,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f'{modules}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";'
            ),
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        }
        scram_user = f"--add-scram=SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]"
        super().__init__(directory, port, properties, [scram_user])


def secure_redis(directory, certificates):
    port = free_port()
    options = {
        "--port": 0,
        "--tls-port": port,
        "--tls-cert-file": certificates.identity,
        "--tls-key-file": certificates.identity,
        "--tls-auth-clients": "no",
        "--requirepass": PASSWORD,
    }
    server = Redis(directory, port, [str(word) for option in options.items() for word in option])
    server.url = f"rediss://:{PASSWORD}@{server.address}/0?ssl_ca_certs={certificates.authority}"
    return server
