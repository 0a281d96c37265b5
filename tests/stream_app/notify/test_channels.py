"""What each channel really sends, to receivers on the loopback address."""

import asyncio
import base64
import hashlib
import hmac
import json
import logging
import re
import ssl
import time

import pytest
import trustme
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from msgspec.structs import replace

from detectors.problems.events import TopSeries
from stream_app.config import WorkerConfig
from stream_app.notify.channels import Undelivered, open_channel
from tests.docs.reference import DOCS
from tests.stream_app.notify.events import Desk, event, merged
from tests.stream_app.notify.receivers import Alertmanager, Sink, mail_server
from tests.support.deployment import wait_for

MARKUP = "<!channel> <@U1> @everyone <a href='//x.example'>a</a> [b](http://x.example) *c* `d`\r\nBcc: e@x.example"
SECRET = "s3cretTOKEN"
LINK = "https://console.example/problems/p"


def channel_to(**receiver):
    config = WorkerConfig(notify=[receiver], console_url="https://console.example")
    return open_channel("it", config.notify[0], config)


def deliver(messages, **receiver):
    async def run():
        channel = channel_to(**receiver)
        for message in filter(channel.wants, messages):
            await channel.send(message)

    asyncio.run(run())


def page(**fields):
    return Desk().read(event("p", **fields)).take()


def page_of_markup():
    top = [TopSeries(f'm{{a="{MARKUP}"}}', "relation", 1.0, 2.0, 3.0, against=MARKUP)] * 10
    return [
        replace(each, notification=replace(each.notification, top=top))
        for each in page(title=MARKUP, labels={MARKUP: MARKUP})
    ]


def texts_in(document):
    if isinstance(document, dict | list):
        return [
            text for each in (document.values() if isinstance(document, dict) else document) for text in texts_in(each)
        ]
    return [str(document)]


@pytest.mark.parametrize(("secret", "key"), [("plain", b"plain"), ("whsec_AAEC/w==", b"\0\1\2\xff")])
def test_a_webhook_is_signed_and_passes_the_check_that_the_manual_gives(secret, key):
    with Sink() as sink:
        deliver(page(), webhook=sink.url, secret=secret)
    [request], manual = sink.taken, (DOCS / "paging.md").read_text()
    identity, sent, signature = (request.headers[f"webhook-{name}"] for name in ("id", "timestamp", "signature"))
    expected = hmac.new(key, f"{identity}.{sent}.{request.body.decode()}".encode(), hashlib.sha256).digest()
    assert signature == f"v1,{base64.b64encode(expected).decode()}"
    assert abs(int(sent) - time.time()) < 600 and identity == sink.documents()[0]["id"]

    program = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], program)
    assert program["is_genuine"](request.headers, request.body, key)
    assert not program["is_genuine"](request.headers, request.body + b" ", key)
    assert list(json.loads(re.search(r"```json\n(.*?)```", manual, re.S)[1])) == list(sink.documents()[0])


def test_logins_and_both_sides_of_tls(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("outvote").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    files = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "client.pem"}
    with Sink(tls=tls) as sink:
        with pytest.raises(Undelivered, match="certificate is not trusted"):
            deliver(page(), alertmanager=sink.url)
        deliver(page(), alertmanager=f"{sink.url}/prefix/", token=SECRET, **files)
        deliver(page(), alertmanager=sink.url.replace("//", "//me:p%40ss@") + "/api/v2/alerts", **files)
    assert [(each.path, each.headers["Authorization"]) for each in sink.requests] == [
        ("/prefix/api/v2/alerts", f"Bearer {SECRET}"),
        ("/api/v2/alerts", f"Basic {base64.b64encode(b'me:p@ss').decode()}"),
    ]


@pytest.mark.parametrize("kind", ["alertmanager", "webhook", "apprise"])
def test_a_failure_names_its_cause_and_no_secret(kind, dead_address, caplog):
    caplog.set_level(logging.DEBUG)
    scheme = "json" if kind == "apprise" else "http"
    with Sink(lambda _: 404, body=SECRET.encode()) as sink:
        for address, cause in (sink.url[7:], "status 404"), (dead_address, "refused|could not deliver"):
            receiver = {kind: f"{scheme}://me:{SECRET}@{address}/{SECRET}?key={SECRET}"}
            with pytest.raises(Undelivered, match=cause) as raised:
                deliver(page(), **receiver)
            assert SECRET not in repr([raised.value, caplog.text, WorkerConfig(notify=[receiver])])


def test_a_redirect_is_not_followed():
    with Sink() as elsewhere, Sink(lambda _: 307, headers={"Location": elsewhere.url}) as sink:
        with pytest.raises(Undelivered, match="status 307"):
            deliver(page(), webhook=sink.url)
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?blocks=yes&format=markdown",
        f"discord://{'1' * 24}/{'t' * 64}",
        f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
        "tgram://123456789:abcdefg_hijklmnop/100",
        "tgram://123456789:abcdefg_hijklmnop/100?format=markdown",
        "mmost://{address}/token",
    ],
)
def test_no_chat_gets_a_mention_a_link_or_markup_from_a_series(url, monkeypatch):
    with Sink(body=b'{"ok": true}' if url.startswith("tgram") else b"ok") as sink:
        monkeypatch.setattr(NotifySlack, "webhook_url", sink.url)
        monkeypatch.setattr(NotifyDiscord, "notify_url", sink.url)
        monkeypatch.setattr(NotifyTelegram, "notify_url", f"{sink.url}/bot")
        deliver(page_of_markup(), apprise=url.replace("{address}", sink.url[7:]))
    [document] = sink.documents()
    text = "\n".join(texts_in(document)).replace("\\", "")
    assert "channel" in text and LINK in text and max(map(len, texts_in(document))) <= 2000
    assert not re.findall(r"<[!@a]|@everyone|\]\(|://x\.example|\*c\*|`d`|^Bcc", text, re.M)


def test_a_mail_gets_no_header_and_no_html_from_a_series():
    with mail_server() as (address, mails):
        for form in "text", "html":
            deliver(page_of_markup(), apprise=f"mailto://{address}?from=a@a.example&to=b@b.example&format={form}")
    assert [mail.get_body().get_content_type() for mail in mails] == ["text/plain", "text/html"]
    for mail in mails:
        assert mail["Subject"].startswith("Page: ") and mail["Bcc"] is None
        assert LINK in mail.get_body().get_content() and "<a" not in mail.get_body().get_content()


def test_a_chat_gets_a_message_when_a_page_opens_and_when_it_ends_and_one_for_a_late_page():
    desk, messages = Desk(), []
    for each in (
        event("p"),
        event("p", "updated", count=9),
        merged("p", "q"),
        event("q", "resolved", count=12, reason="new_normal"),
    ):
        messages += desk.read(each).take()
    messages += desk.read(event("late")).read(event("late", "resolved")).take()
    with Sink() as sink:
        deliver(messages, apprise=sink.url.replace("http", "json"))
    assert [(each["title"], each["message"].splitlines()[0]) for each in sink.documents()] == [
        ("Page: latency is high on 1 pods", "1 series, since 2026-01-01T00:00:00Z"),
        ("Resolved: latency is high on 12 pods", "Not recovered, but taken as the new normal, after 5m."),
        ("Missed page, now over: latency is high on 1 pods", "Recovered, after 5m."),
    ]


def test_an_instance_that_missed_a_resolution_gets_it_once_it_is_back():
    desk = Desk()
    opened, resolved = *desk.read(event("p")).take(), *desk.read(event("p", "resolved")).take()

    async def run():
        channel = channel_to(alertmanager=[steady.url, flaky.url])
        await channel.send(opened)
        await channel.resend([])
        flaky.answer = lambda _: 503
        await channel.send(resolved)
        with pytest.raises(Undelivered, match="instance 2"):
            await channel.resend([])
        flaky.answer = lambda _: 200
        await channel.resend([])

    with Sink() as steady, Sink() as flaky:
        asyncio.run(run())
    assert len(steady.documents()) == 2 and flaky.documents() == steady.documents()


@pytest.mark.servers
def test_alertmanager_takes_any_labels_and_times_and_keeps_problems_apart(tmp_path):
    labels = {"alertname": "x", "severity": "x", "problem": "x", "__meta": "x", "k8s.pod": 'é\n"', "é": "x", "9": "x"}
    desk = Desk({"notices": True}).read(event("same", labels=labels), event("labels", labels=labels))
    desk.read(event("future", started="2200-01-01T00:00:00Z"), event("rising", severity="notice"), event("late"))
    messages = desk.read(event("rising", "updated"), event("late", "resolved")).take()
    with Sink() as on_call, Alertmanager(tmp_path, on_call.url) as alertmanager:
        deliver(messages, alertmanager=alertmanager.url)
        alerts = {(each["labels"]["problem"], each["labels"]["severity"]): each for each in alertmanager.alerts()}
        problems = ["future", "labels", "late", "rising", "same"]
        assert sorted(alerts) == sorted([("rising", "warning"), *((each, "critical") for each in problems)])
        assert alerts["same", "critical"]["labels"]["k8s_pod"] == labels["k8s.pod"]
        assert len(alerts["same", "critical"]["labels"]) == len(labels) + 4
        assert alerts["late", "critical"]["annotations"]["summary"].startswith("Over already: ")
        wait_for(lambda: len(on_call.documents()) == len(alerts), "the notifications")
        deliver(
            desk.read(event("rising", "resolved"), event("future", "resolved")).take(), alertmanager=alertmanager.url
        )
        assert sorted(each["labels"]["problem"] for each in alertmanager.alerts()) == ["labels", "late", "same"]
