import json
import re
import tomllib

import pytest

from detectors.core.errors import OutvoteError
from outvote.settings import load_settings
from stream_app.notify.channels import open_channel
from stream_app.receivers import by_name
from tests.docs.reference import DOCS
from tests.stream_app.notify.receivers import Sink
from tests.support.shell import only_error, run_outvote

URL = "http://127.0.0.1/s3cret"


def test_a_test_page_goes_to_each_receiver_and_a_failure_is_named(tmp_path, dead_address):
    with Sink() as alertmanager, Sink() as webhook, Sink() as chat:
        receivers = [
            {"alertmanager": [alertmanager.url, f"http://{dead_address}/s3cret"], "fallback": True},
            {"webhook": webhook.url, "fallback": True},
            {"apprise": chat.url.replace("http", "json"), "name": "payments", "match": {"team": "payments"}},
        ]
        everyone = run_outvote("notify", "--test", cwd=tmp_path, notify=json.dumps(receivers))
        one = run_outvote("notify", "--test", "--label", "team=payments", cwd=tmp_path, notify=json.dumps(receivers))
    assert only_error(everyone) == "outvote: 1 receiver did not take the test page"
    assert [re.split(r"\s\s+", line) for line in everyone.stdout.splitlines()[1:]] == [
        ["alertmanager-1, instance 1", "sent"],
        ["alertmanager-1, instance 2", "failed: cannot connect: Connection refused"],
        ["webhook-1", "sent"],
        ["payments", "sent"],
    ]
    assert (one.returncode, one.stdout.split()[3:]) == (0, ["payments", "sent"])
    [[alert]] = alertmanager.documents()
    assert alert["labels"]["problem"].startswith("test-") and alert["endsAt"] > alert["startsAt"]
    assert [(each["event"], each["test"]) for each in webhook.documents()] == [("opened", True), ("resolved", True)]
    assert ["team=payments" in each["message"] for each in chat.documents()] == [False, True]


def test_without_test_the_receivers_are_listed_without_their_urls(tmp_path):
    receivers = [{"webhook": URL, "notices": True}, {"webhook": URL, "match": {"team": ["a", "b"]}}]
    listed = run_outvote("notify", cwd=tmp_path, notify=json.dumps(receivers)).stdout
    assert [re.split(r"\s\s+", line) for line in listed.splitlines()[1:]] == [
        ["webhook-1", "webhook", "pages, notices", "any"],
        ["webhook-2", "webhook", "pages", "team=a|b"],
    ]


def open_all(settings):
    return [open_channel(name, receiver, settings) for name, receiver in by_name(settings.notify).items()]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"notify": [URL]}, "notify.0"),
        ({"notify": [{"slack": URL}]}, "unknown setting notify.0.slack"),
        ({"notify": [{"webhook": URL, "alertmanager": URL}]}, "exactly one of"),
        ({"notify": [{"webhook": "127.0.0.1/s3cret"}]}, "begins with http"),
        ({"notify": [{"alertmanager": [URL, "http://127.0.0.1:s3cret"]}]}, "begins with http"),
        ({"notify": [{"alertmanager": URL, "secret": "s3cret"}]}, "secret does not apply to alertmanager"),
        ({"notify": [{"alertmanager": URL, "resend_every": "1h"}]}, "from 1s to 5m"),
        ({"notify": [{"alertmanager": "http://me:s3cret@127.0.0.1", "token": "s3cret"}]}, "not both"),
        ({"notify": [{"webhook": URL, "token": "s3cret\n"}]}, "line break"),
        ({"notify": [{"webhook": URL, "secret": "whsec_s3cret!"}]}, "base64"),
        ({"notify": [{"webhook": URL, "ca_file": "missing.pem"}]}, "webhook-1 .* cannot read ca_file"),
        ({"notify": [{"webhook": URL}, {"webhook": URL}]}, "the same URL"),
        ({"notify": [{"apprise": "nochat://s3cret"}]}, "apprise-1 .* does not know"),
        ({"notify": [{"apprise": "slack://s3cret"}]}, "apprise-1 .* misses a part"),
        ({"console_url": "https://me:s3cret@console.example"}, "no login"),
        ({"route_by": list("abcde")}, "at most 4"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(given, cause, caplog):
    with pytest.raises(OutvoteError, match=cause) as raised:
        open_all(load_settings(**given))
    assert "s3cret" not in str(raised.value) + caplog.text


def test_the_examples_of_the_manual_are_receivers_that_open():
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / "paging.md").read_text(), re.S)
    assert examples and all(open_all(load_settings(**tomllib.loads(example))) for example in examples)
