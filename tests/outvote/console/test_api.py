"""The API of a real console, over a crowded archive."""

import re
import signal
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import numpy as np
import pytest
import schemathesis
from confluent_kafka import Producer
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from detectors.core.durations import MINUTE
from detectors.core.events import rfc3339
from detectors.core.names import family_model_name, keys_of
from detectors.core.timestamps import parse_iso
from detectors.model import NOT_AWAITED
from detectors.problems.events import TopSeries
from outvote.local import Kafka, Redis, WebConsole
from stream_app.config import WorkerConfig
from stream_app.kafka.topics import prepare_topics
from stream_app.wire.reports import Forwarded, encode_reports
from tests.docs.reference import DOCS
from tests.outvote.console.archives import record, store, verdicts
from tests.support import fleet
from tests.support.deployment import wait_for
from tests.support.groups import pods
from tests.training.report.browsing import assert_usable
from training.store.archive import Archive, Ending, Opening
from training.store.registry import Registry, connect

NAMES, MINUTES = pods(["cart", "checkout"], 20), 400
EXAMPLES = 20  # for each operation
CLOCK = fleet.START + (MINUTES - 1) * MINUTE


@contextmanager
def crowded(directory, kafka, redis_url, **more):
    """A page and a notice in the first part of the topic, and 120 problems before that."""
    name = f"t{uuid.uuid4().hex[:8]}"
    topics = {f"{each}_topic": f"{name}-{each}" for each in ("events", "problems", "rejects")}
    config = WorkerConfig(kafka=kafka, redis=redis_url, name=name, inputs=[{"topic": f"{name}-in"}], shards=1, **topics)
    prepare_topics(config, config.admin())
    producer, random = Producer(config.librdkafka_options()), np.random.default_rng(0)
    for minute in range(MINUTES):
        off = NAMES[:12] * (110 <= minute < 120)
        evidence, details = verdicts(keys_of(NAMES), fleet.START + minute * MINUTE, random, off)
        evidence["usual_gap"][1] = NOT_AWAITED
        evidence["stale"][-1] = minute == MINUTES - 1
        for value in encode_reports(Forwarded(NAMES * (minute % 10 == 0), [evidence], [details]), {}):
            producer.produce(config.evidence_topic, value, partition=0)
    producer.flush()
    page, notice = (
        record(names, fleet.START + 110 * MINUTE, 10 * MINUTE, severity)
        for names, severity in [(NAMES[:11], "page"), (NAMES[11:12], "notice")]
    )
    past = [record(NAMES[age : age + 1], fleet.START - (age + 200) * MINUTE, MINUTE, "notice") for age in range(120)]
    store(archive := Archive(connect(redis_url), name), [page, notice, *past], CLOCK)
    for series in NAMES[0], *[family_model_name(NAMES[1])] * 2:
        Registry(connect(redis_url), name).publish(fleet.model(series, step=MINUTE))
    console = WebConsole(directory, kafka=kafka, redis=redis_url, name=name, **topics, **more)
    with console, httpx.Client(base_url=f"http://{console.address}/api/v1", trust_env=False, timeout=60) as http:

        def get(path, **parameters):
            return http.get(path, params=parameters).raise_for_status().json()

        wait_for(lambda: http.get("/health").json().get("journal", {}).get("since"), "the journal")
        wait_for(lambda: not get("/health")["journal"]["loading"], "the whole journal")
        yield SimpleNamespace(
            console=console, http=http, get=get, archive=archive, page=page.latest, notice=notice.latest
        )


@pytest.fixture(scope="module")
def api(tmp_path_factory, kafka, redis_url):
    with crowded(tmp_path_factory.mktemp("console"), kafka, redis_url) as api:
        yield api


def test_lists_are_paged_ordered_and_filtered(api):
    found, offset = [], 0
    while offset is not None:
        part = api.get("/problems", offset=offset)
        found, offset = found + part["items"], part["next"]
    assert [each["problem"] for each in found[:2]] == [api.page.problem, api.notice.problem]
    assert [each["started"] for each in found[1:]] == sorted({each["started"] for each in found[1:]}, reverse=True)
    assert len(found) == part["total"] == 122
    filters = [{"q": "pod=cart-1"}, {"since": rfc3339(fleet.START)}, {"severity": "page"}, {"series": NAMES[11]}]
    assert [api.get("/problems", **each)["total"] for each in [*filters, {"state": "open"}]] == [6, 2, 1, 2, 0]
    lanes = api.get("/timeline")["lanes"]
    assert (len(lanes), lanes[-1]["gathers"]) == (13, 120 // 5 - 12)
    assert api.get("/series", q="cpu service=cart", order="name", limit=1)["items"][0]["series"] == NAMES[1]
    assert api.get("/series", match='cpu*"cart-1?"*')["total"] == 10
    assert api.get("/series/chart", series=NAMES[0])["points"] == MINUTES
    models = [api.get("/series/details", series=name)["model"] for name in NAMES[:3]]
    assert [each and each["series"] for each in models] == [NAMES[0], family_model_name(NAMES[1]), None]
    assert api.get("/series")["total"] == len(NAMES)


def test_a_series_that_has_stopped_is_not_shown_as_its_last_point_was(api, browser):
    silent, retired, marked = NAMES[20], NAMES[21], NAMES[-1]
    opened, page = rfc3339(CLOCK + 5 * MINUTE), browser.new_page()
    page.goto(f"http://{api.console.address}/series")
    api.archive.incidents.write(
        {
            "a": Opening(opened, TopSeries(silent, "silent", None, None, 1)),
            "b": Opening(rfc3339(CLOCK - MINUTE), TopSeries(retired, "spike", 310, 50, 7)),
        },
        {"b": Ending(rfc3339(CLOCK), "retired")},
    )
    expect(page.locator("td[data-label=State]").first).to_have_text("silent")
    stopped = {each["series"]: each["stopped"] for each in api.get("/series", limit=500)["items"] if each["stopped"]}
    assert stopped == {silent: "silent", retired: "retired", marked: "stale"}
    assert api.get("/series/details", series=marked)["latest"]["timestamp"] == rfc3339(CLOCK - MINUTE)
    api.archive.incidents.write({}, {"a": Ending(opened, "recovered")})
    wait_for(lambda: not api.get("/series/details", series=silent)["stopped"], "the silence to end")
    page.close()


def test_an_inherited_model_is_named_as_the_familys_and_so_is_its_rollback(api, browser):
    page = browser.new_page()
    page.goto(f"http://{api.console.address}/series?order=name")
    page.locator("tbody tr", has_text="inherited").get_by_role("link").click()
    expect(page.locator("#name")).to_have_text(NAMES[1])
    page.locator("#chart canvas").click()
    expect(page.locator("#explanation")).to_contain_text("its family's, version 1")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("This changes every series that inherits")
    page.close()


def test_a_screen_that_fails_to_update_says_so_until_it_has(api, browser):
    page, charts = browser.new_page(), re.compile("/api/.*/chart")
    page.clock.install()
    for path in f"/problems/{api.page.problem}", f"/series?name={quote(NAMES[0])}":
        page.goto(f"http://{api.console.address}{path}")
        expect(page.locator("#range")).to_contain_text("UTC")
        page.route(charts, lambda route: route.fulfill(status=502))
        page.clock.fast_forward(6000)
        expect(warning := page.get_by_text("may be out of date: The console answered 502")).to_be_visible()
        page.unroute(charts)
        page.clock.fast_forward(6000)
        expect(warning).to_be_hidden()
    page.close()


def test_choosing_a_time_zone_does_not_move_the_start_of_a_mute(api, browser):
    page = browser.new_page()
    page.goto(f"http://{api.console.address}/answers")
    page.get_by_role("button", name="New mute").click()
    page.get_by_role("dialog").get_by_label("Series").fill("in New York")
    page.get_by_label("Time zone").fill("America/New_York")
    page.get_by_role("dialog").get_by_role("button", name="Mute").click()
    expect(page.locator("#toast")).to_contain_text("Muted in New York")
    [mute] = [each["mute"] for each in api.get("/mutes")["items"] if each["mute"]["match"] == "in New York"]
    assert (parse_iso(mute["start"]), mute["timezone"]) == (CLOCK, "America/New_York")
    page.close()


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/problems?limit=501", None, 422, "limit: Input should be less than or equal to 500"),
        ("GET", "/problems?since=yesterday", None, 400, "since: 'yesterday' is not a time"),
        ("GET", "/timeline?since=1h&until=2h", None, 400, "until must not be earlier than since"),
        ("GET", "/problems/0123456789", None, 404, "no problem has the id '0123456789'"),
        ("GET", "/series/details?series=absent", None, 404, "no series is named 'absent'"),
        ("GET", "/absent", None, 404, "/api/v1/absent"),
        ("PUT", "/mutes", None, 405, "PUT"),
        ("POST", "/mutes", {"match": "*"}, 422, "length: Field required"),
        ("POST", "/mutes", {"match": "*", "length": "1h", "for": "1h"}, 422, "for: Extra inputs"),
        ("POST", "/mutes", {"match": "*", "length": "2d", "every": "1d"}, 400, "needs a longer interval"),
        ("POST", "/mutes", {"match": "*", "length": "1h", "timezone": "../x"}, 400, "unknown time zone"),
        ("POST", "/mutes", {"match": "*" * 300_000, "length": "1h"}, 413, "262,144 bytes"),
        ("POST", "/mutes", b'{"match": "\\ud800", "length": "1h"}', 422, "match: "),
        ("POST", "/mutes", b"[" * 100_000, 400, "parsing the body"),
        ("POST", "/feedback", {"word": "false"}, 400, "give either about, or both series and start"),
        ("POST", "/series/rollback", {"series": NAMES[0]}, 400, "has no version before 1"),
        ("DELETE", "/feedback/absent", None, 404, "no feedback has the id"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_bad_input_is_refused_with_its_cause(api, method, path, body, status, cause):
    content = {"content" if isinstance(body, bytes) else "json": body}
    answer = api.http.request(method, path, headers={"Content-Type": "application/json"}, **content)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text


def test_what_the_schema_allows_or_forbids_is_answered_as_the_schema_says(api, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    base = f"http://{api.console.address}"
    schema = schemathesis.openapi.from_dict(api.get(f"{base}/openapi.json"))
    schemathesis.openapi.from_dict(schema.raw_schema).validate()
    times = ["1h", rfc3339(CLOCK), "1678-01-01", "2261-12-31", "0001-01-01T00:00+23:59"]
    # Random text would never get past the first check.
    real = {"id": [api.page.problem], "problem": [api.page.problem], "about": [api.notice.problem], "series": NAMES[:1]}
    real |= dict.fromkeys(["since", "until", "at", "start", "end"], times) | {"timezone": ["Pacific/Apia"]}
    real |= {"length": ["1ms", "1h"], "every": ["1w"]}
    checks, answered = [not_a_server_error, status_code_conformance, response_schema_conformance], set()
    operations = [each.ok() for each in schema.get_all_operations()]

    for operation in operations:

        @settings(
            max_examples=EXAMPLES,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]), st.randoms())
        def ask(case, random):
            for fields in case.path_parameters, case.query, case.body:
                for name in fields if isinstance(fields, dict) else ():
                    if name in real and isinstance(fields[name], str) and random.random() < 0.8:
                        fields[name] = random.choice(real[name])
            if case.call_and_validate(base_url=base, checks=checks).status_code < 300:
                answered.add(case.operation.label)

        ask()
    assert {each.label for each in operations if each.method == "get"} | {"POST /api/v1/mutes"} <= answered


def test_a_problems_points_outlast_the_journal_kafka_and_the_console_and_each_outage_is_told(tmp_path, browser):
    with ExitStack() as stack:
        redis, kafka = stack.enter_context(Redis(tmp_path / "redis")), stack.enter_context(Kafka(tmp_path / "kafka"))
        api = stack.enter_context(crowded(tmp_path / "console", kafka.address, redis.url, console_journal_megabytes=1))
        journal, at = api.get("/health")["journal"], rfc3339(fleet.START + 115 * MINUTE)
        assert 700_000 < journal["bytes"] <= 1_000_000
        assert journal["since"] > rfc3339(fleet.START + 300 * MINUTE)
        assert api.get("/series/explanation", series=NAMES[0], at=at)["point"]["timestamp"] == at

        def times_of(problem):
            charts = api.get(f"/problems/{problem.problem}/charts")
            return not charts["pending"] and [chart["time"] for chart in charts["charts"]]

        whole = [fleet.START + minute * MINUTE for minute in range(10, 151)]
        assert wait_for(lambda: times_of(api.notice), "the notice's points") == [whole]
        assert wait_for(lambda: times_of(api.page), "the page's points") == [whole] * 10

        page = browser.new_page()
        page.goto(f"http://{api.console.address}/problems/{api.page.problem}")
        expect(page.locator("#faults")).to_have_text(
            "No worker is running, so nothing is being watched. Start one with outvote serve"
        )
        kafka.stop(signal.SIGKILL)
        expect(page.locator("#faults")).to_contain_text("Kafka is down")
        api.console.stop()
        expect(page.locator("#faults")).to_contain_text("The console does not answer")
        api.console.start()
        page.reload()
        expect(page.locator("#faults")).to_contain_text("Kafka is down")
        expect(page.locator("#chart canvas")).to_have_count(10)
        kept = api.get("/series/explanation", series=NAMES[0], at=at, problem=api.page.problem)
        assert (kept["point"]["timestamp"], kept["point"]["members"]["iforest"]["yes"]) == (at, True)

        page.get_by_role("link", name="Problems").click()
        redis.stop(signal.SIGKILL)
        expect(page.locator("#faults")).to_contain_text("Redis is down")
        expect(page.locator("h1")).to_have_text("No problem is known")
        expect(page.locator("#resolved .title").first).to_have_text(api.page.title)
        assert_usable(page)
        refusal = api.http.post("/mutes", json={"match": "*", "length": "1h"})
        assert (refusal.status_code, "Redis at" in refusal.json()["error"]) == (503, True)
        redis.start()
        expect(page.locator("#faults")).not_to_contain_text("Redis is down")


def test_the_manual_names_every_call_and_no_other(api):
    paths = api.get(f"http://{api.console.address}/openapi.json")["paths"]
    calls = {f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]}
    assert set(re.findall(r"`((?:GET|POST|DELETE) \S+)`", (DOCS / "console.md").read_text())) == calls
