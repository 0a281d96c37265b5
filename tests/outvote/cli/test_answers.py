"""`outvote mute`, `feedback` and `problems` with Redis alone, and files of holidays and answers."""

import json
import uuid
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rule, Rules
from outvote.cli.app import app
from outvote.settings import load_settings
from stream_app.archiving import Archiver
from tests.stream_app.test_problems import write
from tests.support.groups import Plain, at, pods
from tests.support.problems import PAGING
from training.evaluation.backtest import Backtest
from training.evaluation.problems import correlate
from training.sources.answers import with_holidays_read
from training.store import archive
from training.store.archive import Archive, Standing
from training.store.registry import connect


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def outvote(redis_url, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("outvote.cli.commands.detect.stop_on_signals", lambda: None)

    def run(*arguments):
        result = CliRunner().invoke(app, [*arguments, "--redis", redis_url, "--name", name], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture(scope="module")
def shop():
    shop = Plain(pods(["cart", "checkout"], 3), seed=2)
    shop.values[20:24, shop.where("latency", "checkout")] += 60
    shop.values[90:, shop.where("cart-1")] += 200
    return shop


@pytest.fixture
def archived(shop, redis_url, name):
    """The ids of a problem that is over and of one that is open."""
    _, records = correlate(Backtest.run(shop.points(), shop.models(Rules()), Rules()), PAGING)
    records, archiver = {each.latest.problem: each for each in records}, Archiver(Archive(connect(redis_url), name))
    archiver.add_problems(records, Standing(at(99), list(records)[1:]))
    archiver.flush()
    return list(records)


def test_mutes_are_listed_ended_and_deleted(outvote):
    once = outvote("mute", "cpu\x1b[2J*", "--for", "2h", "--reason", "deploy", "--json")
    nightly = outvote(
        "mute", "*", "--from", "2:00", "--for", "30m", "--on", "mon-fri", "--timezone", "Asia/Tokyo", "--json"
    )
    start = datetime.fromisoformat(nightly["start"]).astimezone(ZoneInfo("Asia/Tokyo"))
    assert (start.hour, start.minute, nightly["every"], len(nightly["on"])) == (2, 0, "1d", 5)
    assert outvote("mute", "--list", "--json") == [once, nightly]
    assert "active" in outvote("mute") and "\x1b" not in outvote("mute")
    outvote("mute", "--end", once["id"])
    outvote("mute", "--delete", nightly["id"])
    [_, row] = outvote("mute").splitlines()
    assert row.split()[:2] == [once["id"], "ended"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("mute cpu", "needs an end"),
        ("mute --for 2h", "name the series"),
        ("mute cpu --for 2h --list", "only one"),
        ("mute cpu --for 2h --from noon", "not a time"),
        ("mute cpu --for 2h --on someday", "no day of the week"),
        ("mute cpu --for 2h --every 1d --until 2020-01-01", "after the mute's start"),
        ("mute cpu --for 2h --timezone Mars", "unknown time zone"),
        (f"mute {'x' * 2001} --for 2h", "2,000 characters"),
        ("mute --end 123", "no mute has the id"),
        ("feedback false", "either an id"),
        ("feedback missed --series cpu", "both --series and --from"),
        ("feedback missed 123 --series cpu --from 2h", "either an id"),
        ("feedback missed --series cpu --from 1h --until 2h", "must not end before"),
        ("feedback real 1234567", "no problem or incident"),
        ("feedback --delete 123", "no feedback has the id"),
        ("problems 1234567", "no problem has"),
        ("detect x.csv --stored --split 0.5", "fits nothing"),
        ("detect x.csv --answers none.json", "cannot read mutes or feedback"),
    ],
    ids=lambda each: each[:40],
)
def test_bad_input_names_its_cause_and_stores_nothing(outvote, arguments, cause):
    with pytest.raises(OutvoteError, match=cause):
        outvote(*arguments.split())
    assert outvote("mute", "--json") == outvote("feedback", "--json") == []


def test_problems_are_listed_and_shown(outvote, archived):
    def listed(*options):
        return [each["problem"] for each in outvote("problems", "--json", *options)]

    assert (listed(), listed("--open"), listed("--match", "*checkout-2*")) == (archived, archived[1:], archived[:1])
    assert listed("--since", str(at(80))) == archived[1:]
    assert "still open" in outvote("problems").splitlines()[-1]
    assert outvote("problems", archived[0][:6]).count("latency{") == 3


def test_a_later_word_replaces_an_earlier_one_and_can_be_taken_back(outvote, archived):
    outvote("feedback", "false", archived[0])
    real = outvote("feedback", "real", archived[0], "--note", "it was not the deploy", "--json")
    assert outvote("feedback", "--list", "--json") == [real] and len(real["marks"]) == 3
    assert "it was not the deploy" in outvote("feedback")
    outvote("feedback", "--delete", real["id"])
    assert outvote("feedback", "--json") == []


def test_the_archive_keeps_the_latest(redis_url, name, monkeypatch):
    monkeypatch.setattr(archive, "MOST_INCIDENTS", 5)
    drawer = Archive(connect(redis_url), name).incidents
    for number in range(9):
        drawer.write({}, {str(number): archive.Ending("", "recovered")})
    assert [id for id, _ in drawer.written()] == list("45678")
    assert list(map(bool, drawer.bodies(list("345")))) == [False, True, True]


def test_detect_takes_the_listed_mutes(outvote, shop, tmp_path):
    write(shop.points(), tmp_path / "live.csv")
    outvote("mute", "*cart*", "--from", str(at(0)), "--for", "1d")
    (tmp_path / "mutes.json").write_text(json.dumps(outvote("mute", "--json")))
    assert "1,500 muted" in outvote("detect", "live.csv", "--split", "0", "--answers", "mutes.json")


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-24\n2026-12-31\n",
        "\ufeffDate,Name\r\n2026-12-24,Christmas Eve\r\n\r\n2026-12-31,New Year's Eve\r\n",
        "Company holidays\n\nholiday;day\nChristmas Eve;24.12.2026\nNew Year's Eve;31.12.2026\n",
        "12/24/2026\n12/31/2026",
        "# closed\n2026-12-24\n2026-12-31\n",
        "date\tname\n24 Dec 2026\tChristmas Eve\n31 Dec 2026\tNew Year's Eve\n",
    ],
)
def test_a_file_of_holidays_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "days.txt").write_text(text, newline="")
    (tmp_path / "outvote.toml").write_text('[[rules]]\nholidays = ["US", "days.txt", 2026-01-02]\n')
    assert load_settings(tmp_path / "outvote.toml").rules[0].holidays == (
        "US",
        "2026-12-24",
        "2026-12-31",
        "2026-01-02",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026\n03/04/2026\n", "days.txt"),
        ("date\n2026-12-24\nsoon\n", "needs a date"),
        ("24 Dec 2026,Christmas Eve\n31 Dec 2026,Eve\n", "put a header"),
        (None, "days.txt"),
    ],
)
def test_a_file_of_holidays_that_is_unclear_is_refused(text, cause, tmp_path):
    if text:
        (tmp_path / "days.txt").write_text(text)
    with pytest.raises(OutvoteError, match=cause):
        with_holidays_read(Rule(holidays="days.txt"), tmp_path)
