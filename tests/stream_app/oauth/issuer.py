"""An OAuth server on loopback that issues signed, short-lived tokens, and a Kafka that trusts it."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from outvote.local import LOOPBACK, Kafka, free_port

CLIENT_ID, SECRET = "outvote", "correct:horse+7 %"
TOKEN_SECONDS = 5


def _encoded(data):
    return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).decode().rstrip("=")


class Issuer(ThreadingHTTPServer):
    """The scope that is asked for becomes the token's audience."""

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url, self.issued, self.failing = f"http://{LOOPBACK}:{self.server_port}", [], False
        self._key = rsa.generate_private_key(65537, 2048)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def keys(self):
        modulus = self._key.public_key().public_numbers().n.to_bytes(256)
        return {"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "n": _encoded(modulus), "e": "AQAB"}]}

    def issue(self, audience):
        now = int(time.time())
        claims = {"sub": CLIENT_ID, "aud": audience, "iss": self.url, "iat": now, "exp": now + 1 + TOKEN_SECONDS}
        signed = f"{_encoded({'alg': 'RS256', 'kid': '1'})}.{_encoded(claims)}"
        self.issued.append(f"{signed}.{_encoded(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}")
        return {"access_token": self.issued[-1], "token_type": "Bearer", "expires_in": TOKEN_SECONDS}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200, self.server.keys())

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
        if self.server.failing:
            self._answer(503, "down for maintenance")
        elif list(map(unquote_plus, login)) == [CLIENT_ID, SECRET] and form["grant_type"] == "client_credentials":
            self._answer(200, self.server.issue(form.get("scope")))
        else:
            self._answer(401, {"error": "invalid_client"})

    def _answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


class OAuthKafka(Kafka):
    """At `oauth_address` it checks each token's signature and audience, and ends a session when its token expires."""

    def __init__(self, directory, issuer):
        port, self._keys_url = free_port(), f"{issuer.url}/keys"
        self.oauth_address, controller = (f"{LOOPBACK}:{free_port()}" for _ in range(2))
        module, own = "org.apache.kafka.common.security.oauthbearer.OAuthBearer", "listener.name.oauth.oauthbearer"
        properties = {
            "listeners": f"CLIENT://{LOOPBACK}:{port},OAUTH://{self.oauth_address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,OAUTH:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            f"{own}.sasl.jaas.config": f"{module}LoginModule required;",
            f"{own}.sasl.server.callback.handler.class": f"{module}ValidatorCallbackHandler",
            f"{own}.connections.max.reauth.ms": 3_600_000,
            "sasl.oauthbearer.jwks.endpoint.url": self._keys_url,
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": issuer.url,
            "sasl.oauthbearer.clock.skew.seconds": 0,
        }
        super().__init__(directory, port, properties)

    def prepare(self):
        java, *rest = super().prepare()
        return [java, f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self._keys_url}", *rest]
