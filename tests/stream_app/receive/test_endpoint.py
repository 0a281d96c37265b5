"""`outvote receive` as a sender meets it."""

import asyncio
import gzip
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from aiohttp.test_utils import TestClient, TestServer
from aiokafka.partitioner import DefaultPartitioner

from stream_app.receive import endpoint
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.main import application
from stream_app.receive.protocol import V1, V2
from tests.stream_app.receive.bodies import COUNTER, STALE, START, Sent, body, headers, plain, snappy
from tests.stream_app.receive.programs import Receiver
from tests.support.deployment import Deployment, metric
from tests.support.shell import only_error, run_outvote

TOKEN = "correct-horse-7"
ONE = body([Sent("refused")])


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, kafka, redis_url):
    with Deployment(tmp_path_factory.mktemp("receiver"), kafka, redis_url) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def receiver(deployment):
    settings = {"inputs": json.dumps(deployment.settings["inputs"]), "receive_max_bytes": 100_000}
    with Receiver(deployment.directory, kafka=deployment.kafka, receive_token=TOKEN, **settings) as receiver:
        yield receiver


def post(receiver, content, message=V1, **changes):
    sent = (
        headers(message) | {"Authorization": f"Bearer {TOKEN}"} | {k.replace("_", "-"): v for k, v in changes.items()}
    )
    return httpx.post(receiver.url, content=content, headers=sent, timeout=120, trust_env=False, verify=False)


def written(response):
    kinds = "Samples", "Histograms", "Exemplars"
    return [int(response.headers[f"X-Prometheus-Remote-Write-{kind}-Written"]) for kind in kinds]


def test_success_means_that_kafka_has_each_point_under_its_series_key(receiver, deployment):
    def send(host):
        for step in range(5):
            assert post(receiver, body([Sent("cpu", {"host": str(host)}, [(START + step, step)])])).status_code == 204

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(16)))
    records, partitions = deployment.records(deployment.topic), list(range(deployment.partitions))
    for host in range(16):
        name = f'cpu{{host="{host}"}}'
        own = [record for record in records if record.key == name.encode()]
        assert [json.loads(each.value) for each in own] == [
            {"series": name, "timestamp": START + step, "value": step} for step in range(5)
        ]
        assert {each.partition for each in own} == {DefaultPartitioner()(name.encode(), partitions, partitions)}


def test_the_answer_counts_what_was_written_and_names_what_was_not(receiver, deployment):
    histogram = Sent("wait", samples=[], histograms=[{"count_int": 1, "timestamp": START}])
    series = [Sent("sent", samples=[(START, 1), (START + 1, STALE)], type=COUNTER, exemplars=2), histogram]
    whole, partial = (post(receiver, body(each, V2), V2) for each in (series, [Sent(""), Sent("valid")]))
    assert (whole.status_code, written(whole)) == (204, [2, 1, 0])
    assert (partial.status_code, written(partial)) == (400, [1, 0, 0]) and "no __name__" in partial.text
    assert {b"sent", b"wait_count", b"valid"} <= {record.key for record in deployment.records(deployment.topic)}
    assert [metric(receiver, "receive_samples_total", outcome=each) for each in ("stale", "invalid")] == [1, 1]
    assert metric(receiver, "receive_exemplars_total") == 2


@pytest.mark.parametrize(
    ("content", "changes", "status"),
    [
        (ONE, {"Authorization": "Bearer wrong"}, 401),
        (ONE, {"Authorization": f"Basic {TOKEN}"}, 401),
        (ONE, {"Authorization": b"Bearer \xff"}, 401),
        (b"", {}, 400),
        (plain([Sent("refused")]), {}, 400),
        (snappy(plain([Sent("refused")])[:-1]), {}, 400),
        (bytes(100_001), {}, 413),
        ([bytes(60_000)] * 2, {}, 413),
        (snappy(bytes(100_001)), {}, 413),
        (ONE, {"Content_Encoding": "zstd"}, 415),
        (gzip.compress(ONE), {"Content_Encoding": "gzip"}, 415),
        (ONE, {"Content_Type": "application/json"}, 415),
        (ONE, {"Content_Type": "application/x-protobuf;proto=io.prometheus.write.v3.Request"}, 415),
    ],
    ids=range(13),
)
def test_what_a_retry_would_not_mend_is_a_4xx(content, changes, status, receiver):
    response = post(receiver, content, **changes)
    assert (response.status_code, written(response)) == (status, [0, 0, 0])
    assert TOKEN not in response.text + receiver.process.output() and "Traceback" not in receiver.process.output()


def test_sigterm_ends_it_cleanly(receiver):
    assert receiver.process.stop(signal.SIGTERM) == 0


def test_an_open_address_needs_a_token_or_an_explicit_choice(tmp_path, dead_address):
    """Both runs end before they listen, the second for want of Kafka."""
    command = "receive", "--host", "0.0.0.0", "--kafka", dead_address
    assert "OUTVOTE_RECEIVE_TOKEN" in only_error(run_outvote(*command, cwd=tmp_path))
    assert "cannot connect" in only_error(run_outvote(*command, "--without-token", cwd=tmp_path))


class SlowKafka:
    def __init__(self):
        self.asked, self.answer = asyncio.Event(), asyncio.Event()

    async def write(self, batch):
        self.asked.set()
        await self.answer.wait()


def test_a_full_receiver_asks_for_a_retry_and_a_web_page_is_turned_away(monkeypatch):
    monkeypatch.setattr(endpoint, "WAITING_BYTES", 0)
    content = body([Sent("cpu", samples=[(START, 1)] * 100)])

    async def run():
        kafka = SlowKafka()
        async with TestClient(TestServer(application(ReceiverConfig(receive_max_bytes=10_000), kafka))) as client:

            async def status(**more):
                return (await client.post("/api/v1/write", data=content, headers=headers() | more)).status

            first = asyncio.create_task(status())
            await kafka.asked.wait()
            assert await status() == 503 and not first.done()
            kafka.answer.set()
            assert [await first, await status(), await status(Origin="https://example.com")] == [204, 204, 401]

    asyncio.run(run())
