"""Receivers on the loopback address: a real Alertmanager, and mocks that keep what they are sent."""

import email
import email.policy
import json
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import yaml

from outvote.local import LOOPBACK
from outvote.local.server import Server
from tests.support.shell import system_program


class Alertmanager(Server):
    """Notifies `webhook` of each alert by itself, as soon as it can."""

    ready_line = "Listening on"

    def __init__(self, directory, webhook):
        super().__init__(directory)
        self.url, self._webhook = f"http://{self.address}", webhook

    def prepare(self):
        route = {"receiver": "on-call", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
        receivers = [{"name": "on-call", "webhook_configs": [{"url": self._webhook}]}]
        (self.directory / "config.yml").write_text(yaml.safe_dump({"route": route, "receivers": receivers}))
        (self.directory / "server.log").unlink(missing_ok=True)
        return [
            system_program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={self.directory / 'config.yml'}",
            f"--storage.path={self.directory / 'data'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]

    def amtool(self, *arguments):
        command = [system_program("amtool"), f"--alertmanager.url={self.url}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def alerts(self, *arguments):
        return json.loads(self.amtool("--output=json", "alert", "query", *arguments))


class Sink(ThreadingHTTPServer):
    """`answer` gives the status for a request, and may take its time. `taken` are those that got a 200."""

    def __init__(self, answer=lambda request: 200, tls=None, body=b"ok", headers=()):
        super().__init__((LOOPBACK, 0), _Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.body, self.headers = answer, body, dict(headers)
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.server_port}"
        self.requests, self.taken = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def documents(self):
        return [json.loads(request.body) for request in self.taken]


class _Request(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request, sink = SimpleNamespace(path=self.path, headers=self.headers, body=body), self.server
        sink.requests.append(request)
        if (status := sink.answer(request)) == 200:
            sink.taken.append(request)
        with suppress(OSError):
            self.send_response(status)
            for name, value in (sink.headers | {"Content-Length": len(sink.body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(sink.body)

    def log_message(self, *_):
        pass


@contextmanager
def mail_server():
    """Gives its address, and the list of the mails that it gets."""
    mails = []

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Session) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{LOOPBACK}:{server.server_address[1]}", mails
        server.shutdown()
