import json
import threading
from base64 import b64encode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import httpx
import numpy as np
import pandas as pd
import pytest
from kafka import KafkaProducer
from msgspec.structs import replace

from detectors.core.errors import OutvoteError
from outvote.local import LOOPBACK
from stream_app.access.connection import KafkaConnection
from tests.support.backfill import WritablePrometheus
from tests.support.history import START, daily, outvote
from tests.training.sources.reading import content
from training.sources import prometheus
from training.sources.files import read_tables
from training.sources.prometheus_access import PrometheusAccess
from training.store.registry import Registry, connect

pytestmark = pytest.mark.servers
LABELS = {"zone": 'é "1"', "host": "a"}
SERIES = 'load{host="a",zone="é \\"1\\""}'
SECONDS, VALUES = daily(days=8, step=60)  # 11,520 steps
FIRST, END = START * 1000, (int(SECONDS[-1]) + 60) * 1000
RANGE = ("--since", START, "--until", END // 1000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with WritablePrometheus(tmp_path_factory.mktemp("prometheus")) as server:
        odd = {"__name__": "odd"}, FIRST + np.array([250, 1250, 2250]), [1, np.nan, np.inf]
        server.write([({"__name__": "load", **LABELS}, SECONDS * 1000, VALUES), odd])
        yield server


def read(url, query, end=END, step=60_000, **access):
    with closing(prometheus.Prometheus(url, PrometheusAccess(**access))) as client:
        return client.read(query, FIRST, end, step)


@pytest.mark.parametrize("selector", ["load", ' load{host=~"a|}"} ', '{__name__="load"}'])
def test_a_selector_gives_each_raw_sample_once(server, selector):
    points = read(server.url, selector, step=3_600_000)
    assert points.names == [SERIES]
    assert (points.times.tolist(), points.values.tolist()) == ((SECONDS * 1000).tolist(), VALUES.tolist())


def test_raw_samples_keep_their_milliseconds_and_odd_values(server):
    points = read(server.url, "odd")
    assert (points.times - FIRST).tolist() == [250, 1250, 2250]
    np.testing.assert_array_equal(points.values, [1, np.nan, np.inf])


def test_a_saved_answer_gives_the_points_that_the_server_does(server, tmp_path):
    form = {"query": '{__name__=~"load|odd"}[1h]', "time": START + 3599}
    (tmp_path / "saved.json").write_bytes(httpx.post(f"{server.url}/api/v1/query", data=form).content)
    saved, asked = read_tables([tmp_path]), read(server.url, '{__name__=~"load|odd"}', end=FIRST + 3_599_000)
    assert saved.names == asked.names == [SERIES, "odd"]
    np.testing.assert_equal(content(saved), content(asked))


def test_an_expression_is_split_to_the_limit_on_steps(server):
    points = read(server.url, "sum by (host) (load) * 2", step=20_000)
    assert points.names == ['sum by (host) (load) * 2{host="a"}']
    assert points.times.tolist() == list(range(FIRST, END, 20_000))
    assert points.values.tolist() == (2 * VALUES).repeat(3).tolist()


@pytest.mark.parametrize(
    ("path", "query", "cause"),
    [("", "sum(", "refused the query.*parse error"), ("", "absent_metric", "no samples"), ("/api/v1", "load", "404")],
)
def test_a_query_that_gives_nothing_says_why(server, path, query, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(server.url + path, query)


def test_the_same_points_give_the_same_model_from_every_source(server, kafka, redis_url, tmp_path):
    frame = pd.DataFrame({"series": SERIES, "timestamp": SECONDS, "value": VALUES})
    frame[::-1].to_csv(tmp_path / "long.csv.gz", index=False)
    frame.pivot(index="timestamp", columns="series", values="value").to_csv(tmp_path / "wide.tsv", sep="\t")
    topic, connection = uuid4().hex, KafkaConnection(kafka=kafka)
    connection.ensure_topic(topic, 3)
    with closing(KafkaProducer(bootstrap_servers=connection.kafka)) as producer:
        for part in np.array_split(np.arange(len(SECONDS)), 50):
            points = [
                {"series": "load", "labels": LABELS, "timestamp": int(SECONDS[n]), "value": VALUES[n]} for n in part
            ]
            producer.send(topic, json.dumps(points).encode())
    sources = [
        (server.url, "--query", "load", *RANGE),
        (server.url, "--query", "load * 1", "--series-name", "load", *RANGE),
        (f"kafka:{topic}", "--kafka", kafka, *RANGE),
        (tmp_path / "long.csv.gz",),
        (tmp_path / "wide.tsv",),
    ]
    registry, models = Registry(connect(redis_url), topic), []
    for source in sources:
        outvote("train", *source, "--redis", redis_url, "--name", topic)
        models.append(registry.get(SERIES))
    assert models == [replace(models[0], version=number + 1) for number in range(len(sources))]
    assert models[0].points == len(SECONDS)


class Scripted(BaseHTTPRequestHandler):
    """Stands for the proxy before a Prometheus: it gives the scripted answers, and then one sample."""

    def do_POST(self):
        self.server.asked.append((self.headers, self.rfile.read(int(self.headers["Content-Length"])).decode()))
        sample = {"metric": {"__name__": "up"}, "values": [[START, "1"]]}
        status, answer = next(self.server.script, (200, {"status": "success", "data": {"result": [sample]}}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monkeypatch):
    monkeypatch.setattr(prometheus, "PAUSES", (0, 0))
    with HTTPServer((LOOPBACK, 0), Scripted) as server:
        server.asked, server.script, server.url = [], iter(()), f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_credentials_are_sent_and_never_shown(proxy):
    read(proxy.url, "up", FIRST + 1, prometheus_token="t0ken\n", prometheus_tenant="team")
    read(proxy.url, "up", FIRST + 1, prometheus_username="me", prometheus_password="hunter2")
    proxy.script = iter([(401, "")])
    with pytest.raises(OutvoteError, match=r"401 Unauthorized\. Set prometheus_token") as raised:
        read(proxy.url.replace("//", "//me:hunter2@"), "up")
    basic = f"Basic {b64encode(b'me:hunter2').decode()}"
    assert [headers["Authorization"] for headers, _ in proxy.asked] == ["Bearer t0ken", basic, basic]
    assert proxy.asked[0][0]["X-Scope-OrgID"] == "team"
    assert "hunter2" not in str(raised.value)


def test_passing_failures_are_retried_but_not_for_ever(proxy):
    proxy.script = iter([(503, ""), (429, "")])
    assert read(proxy.url, "up", FIRST + 1).values.tolist() == [1]
    proxy.script = iter([(502, "")] * 3)
    with pytest.raises(OutvoteError, match="502 Bad Gateway, 3 times in a row"):
        read(proxy.url, "up")


def answer(result, **fields):
    return 200, {"status": "success", "data": {"result": result}, **fields}


PART = [{"metric": {"__name__": "up"}, "values": [[START, "0.5"]]}]


@pytest.mark.parametrize(
    "partial",
    [
        answer(PART, isPartial=True),
        answer(PART, warnings=["receive series from store-1: rpc error: code = Unavailable desc = refused"]),
        answer(PART, warnings=["PromQL info: metric might not be a counter", "remote_read: 503 Service Unavailable"]),
        (422, {"status": "error", "error": "expanding series: rpc error: code = Aborted desc = store-1 is down"}),
    ],
)
def test_a_partial_answer_is_asked_for_again_and_never_used(proxy, partial):
    proxy.script = iter([partial])
    assert read(proxy.url, "up", FIRST + 1).values.tolist() == [1]
    proxy.script = iter([partial] * 3)
    with pytest.raises(OutvoteError, match=r"(partial answer|store-1 is down).*3 times in a row"):
        read(proxy.url, "up * 2", FIRST + 1)
    assert all({"partial_response=false", "deny_partial_response=1"} <= set(form.split("&")) for _, form in proxy.asked)


@pytest.mark.parametrize(
    "empty",
    [
        answer(None),
        answer([{"metric": {"__name__": "up"}, "values": None}], warnings=None, isPartial=False),
        answer(None, warnings=["No StoreAPIs matched for this query"]),
        answer([], warnings=["PromQL warning: encountered a mix of histograms and floats"]),
    ],
)
def test_a_stretch_with_no_samples_does_not_end_the_read(proxy, empty):
    proxy.script = iter([empty])
    assert read(proxy.url, "up", FIRST + 2 * prometheus.FIRST_WINDOW).values.tolist() == [1]


def test_a_window_with_too_many_samples_is_halved(proxy):
    proxy.script = iter([(422, {"status": "error", "error": "query processing would load too many samples"})])
    assert read(proxy.url, "up", FIRST + 60_000).times.tolist() == [FIRST]
    assert [form.split("%5B")[1].split("ms")[0] for _, form in proxy.asked] == ["60000", "30000", "30000"]


def test_an_unreachable_server_is_named_at_once(dead_address):
    with pytest.raises(OutvoteError, match=f"{dead_address}: cannot connect"):
        read(f"http://{dead_address}", "up")
