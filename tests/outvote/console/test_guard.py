"""Who is let in."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse

from outvote.console.guard import Guard
from outvote.local import LOOPBACK, WebConsole
from outvote.settings import Settings
from tests.support.shell import only_error, run_outvote
from tests.training.report.browsing import aside, assert_usable
from training.store.answers import AnswerStore
from training.store.registry import connect

TOKEN = "0123456789abcdef"
WITH_TOKEN, WITH_PROXY = {"console_token": TOKEN}, {"console_user_header": "X-User", "console_proxies": ["10.1.0.0/16"]}
BEARER, USER, API = {"Authorization": f"Bearer {TOKEN}"}, {"X-User": "someone"}, "/api/v1/problems"
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}


@pytest.mark.parametrize(
    ("settings", "peer", "path", "headers", "status"),
    [
        ({}, LOOPBACK, API, {}, 200),
        ({}, LOOPBACK, API, {"Host": "[::1]:8001"}, 200),
        ({}, LOOPBACK, API, {"Host": "rebound.example:8001"}, 403),
        ({}, LOOPBACK, API, {"Host": "localhost.example"}, 403),
        ({}, LOOPBACK, API, {"Host": "["}, 403),
        ({"console_url": "https://ops.example/"}, LOOPBACK, API, {"Host": "ops.example"}, 200),
        ({"console_hosts": ["Ops.example"]}, LOOPBACK, API, {"Host": "ops.example"}, 200),
        ({}, LOOPBACK, API, {"Sec-Fetch-Site": "same-site"}, 403),
        ({}, LOOPBACK, API, {"Origin": "http://localhost:3000"}, 403),
        ({}, LOOPBACK, API, {"Origin": "null"}, 403),
        ({}, LOOPBACK, API, {"Origin": "http://localhost"}, 200),
        ({}, LOOPBACK, API, LINK, 403),
        ({}, LOOPBACK, "/problems/abc", LINK, 200),
        (WITH_TOKEN, LOOPBACK, API, {}, 401),
        (WITH_TOKEN, LOOPBACK, "/openapi.json", {}, 401),
        (WITH_TOKEN, LOOPBACK, API, {"Authorization": f"Bearer {TOKEN}x"}, 401),
        (WITH_TOKEN, LOOPBACK, API, {"Authorization": b"Bearer \xff"}, 401),
        (WITH_TOKEN, "10.2.0.1", API, BEARER | {"Host": "ops.example"}, 200),
        (WITH_TOKEN, "10.2.0.1", "/", {}, 200),
        (WITH_PROXY, "10.1.2.3", API, USER, 200),
        (WITH_PROXY, "::ffff:10.1.2.3", API, USER, 200),
        (WITH_PROXY, "10.1.2.3", API, {}, 403),
        (WITH_PROXY, "10.1.2.3", API, USER | {"Host": "rebound.example"}, 403),
        (WITH_PROXY, "10.2.0.1", API, USER | {"X-Forwarded-For": "10.1.2.3"}, 403),
        (WITH_PROXY, "10.2.0.1", "/healthz", {"Host": "pod.example"}, 200),
        (WITH_PROXY | WITH_TOKEN, "10.2.0.1", API, USER, 401),
        (WITH_PROXY | WITH_TOKEN, "10.2.0.1", API, BEARER, 200),
    ],
)
def test_the_guard(settings, peer, path, headers, status):
    """In this process: no socket is opened, and `peer` is only what the guard is told."""
    transport = httpx.ASGITransport(Guard(PlainTextResponse("in"), Settings(**settings)), client=(peer, 1))
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost", trust_env=False)
    answer = aside(asyncio.run, client.get(path, headers=headers))
    assert (answer.status_code, answer.text == "in") == (status, status == 200)
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


def test_it_refuses_to_start_unguarded_beyond_loopback_or_with_a_weak_token(tmp_path, dead_address):
    nowhere = {"kafka": dead_address, "redis": f"redis://{dead_address}", "cwd": tmp_path}
    assert "Set console_token" in only_error(run_outvote("console", "--host", "0.0.0.0", "--port", 0, **nowhere))
    refusal = only_error(run_outvote("console", "--port", 0, console_token="hunter2", **nowhere))
    assert "console_token: it needs 16 or more" in refusal and "hunter2" not in refusal


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>Another site")


def test_another_site_in_the_same_browser_reads_and_changes_nothing(tmp_path, browser, redis_url, dead_address):
    with (
        WebConsole(tmp_path, kafka=dead_address, redis=redis_url, name="unguarded") as console,
        ThreadingHTTPServer((LOOPBACK, 0), OtherSite) as site,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page, address = browser.new_page(), f"http://{console.address}"
        attempts = """async (address) => {
            const body = JSON.stringify({ match: "*", length: "1h" }), headers = { "Content-Type": "application/json" };
            const read = (path, options) => fetch(address + path, options).then((each) => each.text(), () => "");
            return [
                await read("/api/v1/status"),
                await read("/api/v1/mutes", { method: "POST", body, headers }),
                await read("/api/v1/mutes", { method: "POST", body: new Blob([body]), mode: "no-cors" }),
            ];
        }"""
        page.goto(f"http://{LOOPBACK}:{site.server_port}")
        assert page.evaluate(attempts, address) == ["", "", ""]
        page.set_content(f"<iframe src='{address}'></iframe><a href='{address}'>A link</a>")
        assert "Problems" not in page.frames[1].content()
        site.shutdown()
        answers = AnswerStore(connect(redis_url), "unguarded")
        assert answers.answers() == []

        page.get_by_role("link").click()
        expect(page.get_by_text("No point has been judged yet")).to_be_visible()
        page.evaluate(attempts, address)
        assert len(answers.answers()) == 1


def test_a_person_signs_in_with_the_token_which_is_never_logged(tmp_path, browser, redis_url, dead_address):
    with WebConsole(tmp_path, kafka=dead_address, redis=redis_url, name="guarded", **WITH_TOKEN) as console:
        page = browser.new_page()
        page.goto(f"http://{console.address}/answers")
        page.get_by_label("token").fill("a guess")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That is not the token")).to_be_visible()
        assert_usable(page)
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Answers")
        page.reload()
        expect(page.locator("h1")).to_have_text("Answers")
        assert TOKEN not in console.process.output() + page.url
        assert console.process.stop() == 0
