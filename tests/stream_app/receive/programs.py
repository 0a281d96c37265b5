"""The receiver and the real programs that write to it, on loopback."""

import json
import os
import re
import subprocess

from outvote.local import Worker
from outvote.local.server import Server
from stream_app.receive.protocol import V2
from tests.support.prometheus import PROMETHEUS, Prometheus
from tests.support.shell import system_program


class Receiver(Worker):
    command = "receive"

    @property
    def url(self):
        return f"http://{self.address}/api/v1/write"


class NodeExporter(Server):
    ready_line = "Listening on"

    def prepare(self):
        collectors = [
            f"--collector.{name}" for name in ("disable-defaults", "cpu", "loadavg", "stat", "time", "vmstat")
        ]
        program = system_program("prometheus-node-exporter", "node_exporter")
        return [program, f"--web.listen-address={self.address}", "--web.disable-exporter-metrics", *collectors]


def scraping(targets, interval, **more):
    """A configuration, as JSON is YAML."""
    jobs = [{"job_name": "node", "static_configs": [{"targets": targets}]}]
    return {"global": {"scrape_interval": interval, **more}, "scrape_configs": jobs}


class WritingPrometheus(Prometheus):
    """It sends 2.0 if it can, which takes version 3."""

    def __init__(self, directory, config, **remote_write):
        super().__init__(directory, config=directory / "prometheus.yml")
        self._scraping, self._remote_write = config, remote_write

    def prepare(self):
        said = subprocess.run([PROMETHEUS.find(), "--version"], capture_output=True, text=True).stdout
        sends_v2 = re.search(r"version [3-9]\.", said)
        write = {"queue_config": {"batch_send_deadline": "250ms", "max_backoff": "500ms"}, **self._remote_write}
        write |= {"protobuf_message": V2} if sends_v2 else {"metadata_config": {"send_interval": "1s"}}
        (self.directory / "prometheus.yml").write_text(json.dumps(self._scraping | {"remote_write": [write]}))
        return super().prepare() + (["--enable-feature=metadata-wal-records"] if sends_v2 else [])


class Vmagent(Server):
    ready_line = "started vmagent"

    def __init__(self, directory, config, url, token):
        super().__init__(directory)
        self._config, self._options = config, [f"-remoteWrite.url={url}", f"-remoteWrite.bearerToken={token}"]

    def prepare(self):
        (self.directory / "scrape.yml").write_text(json.dumps(self._config))
        program = system_program("vmagent")
        return [program, f"-httpListenAddr={self.address}", "-promscrape.config=scrape.yml", *self._options]

    def environment(self):
        return {"PATH": os.environ["PATH"]}
