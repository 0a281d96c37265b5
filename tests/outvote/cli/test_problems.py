"""Problems through `outvote detect`, `train` and `models`, and their settings."""

import json
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

import outvote as api
from detectors.core.errors import OutvoteError
from detectors.core.rules import Paging, Rules
from detectors.correlator import Correlator
from detectors.groups.evidence import EVIDENCE
from outvote.settings import load_settings
from tests.support.history import DAY, long_frame, outvote
from training.store.registry import GroupRegistry, connect

SENSORS = long_frame(["heat", "flow", "load"], days=6).pivot(index="timestamp", columns="series", values="value")
SENSORS.iloc[5 * DAY : 5 * DAY + 12] += 30


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SENSORS.to_csv("sensors.csv")


def test_a_wide_table_is_one_group_in_the_summary_the_file_the_json_and_python():
    command = "detect", "sensors.csv", "--split", 0.5, "--group", "press"
    first, _, row, *_ = outvote(*command, "--problems", "out.jsonl").stdout.splitlines()
    assert first == "1 problem: 1 page and 0 notices."
    assert "page" in row and "recovered after" in row and "on press, and 2 more series are off" in row
    events = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert (events[-1]["labels"], events[-1]["group_count"]) == ({"group": "press"}, 1)
    assert json.loads(outvote(*command, "--json").stdout)["problems"] == events[-1:]
    frame = SENSORS.set_axis(pd.to_datetime(SENSORS.index, unit="s"))
    assert api.problems(frame, split=0.5, group="press").id.tolist() == [event["id"] for event in events]
    models = api.fit(frame[: 3 * DAY], group="press")
    assert api.problems(frame[3 * DAY :], models=models).id.tolist() == [event["id"] for event in events]


def test_no_problem_is_an_empty_file_and_an_empty_frame():
    SENSORS[: 4 * DAY].to_csv("sensors.csv")
    assert outvote("detect", "sensors.csv", "--split", 0.5, "--problems", "out.jsonl").stdout.startswith("No problem")
    assert Path("out.jsonl").read_text() == ""
    assert api.problems(SENSORS[:50].reset_index(), split=0).title.tolist() == []


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--problems", "-", "--json"], "--json and --problems - would both write"),
        (["--problems", "a.jsonl", "--output", "a.jsonl"], "named for two outputs"),
        (["--problems", "sensors.csv"], "is also read"),
        (["--false-page-every", "often"], "false_page_every: 'often' is not a duration"),
    ],
)
def test_mistakes_in_the_options_are_named(options, complaint):
    with pytest.raises(OutvoteError, match=complaint):
        outvote("detect", "sensors.csv", *options)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('for = "soon"', "'soon' is not a duration"),
        ("above = 1\nbelow = 2", "below must be a number less than above"),
        ("above = nan", "below must be a number less than above"),
        ('severity = "loud"', "severity"),
        ('relations = ["lof"]', "relations has no member 'lof'"),
        ('groupby = ["a"]', "unknown setting rules.0.groupby"),
    ],
)
def test_mistakes_in_a_rule_are_named(keys, complaint):
    Path("outvote.toml").write_text(f"[[rules]]\n{keys}")
    with pytest.raises(OutvoteError, match=complaint):
        load_settings()


def test_for_in_a_settings_file_holds_back_incidents_too():
    def incidents(duration):
        Path("outvote.toml").write_text(f'[[rules]]\nabove = 75\nfor = "{duration}"')
        return json.loads(outvote("detect", "sensors.csv", "--split", 0, "--json").stdout)["incidents"]

    assert [each["timestamp"] for each in incidents("20m") if each["value"] > 75] == ["2026-01-06T00:20:00Z"] * 3
    assert incidents("1d") == []


def test_a_trained_group_is_stored_and_groups_its_series_with_no_rule(redis_url):
    name = uuid4().hex
    where = "--redis", redis_url, "--name", name
    assert "found related series in 1 group" in outvote("train", "sensors.csv", "--group", "press", *where).stdout
    outvote("train", "sensors.csv", "--group", "press", "--match", "heat", *where)
    shown = json.loads(outvote("models", "show", '{group="press"}', "--groups", "--json", *where).stdout)
    assert (shown["related_series"], shown["related_by"]) == (["flow", "heat", "load"], ["pca"])
    assert "related series flow, heat, load" in outvote("models", "show", '{group="press"}', "--groups", *where).stdout
    assert "press" not in outvote("models", "list", *where).stdout

    correlator = Correlator(Rules(), Paging())
    rows = correlator.fleet.admit(["flow", "heat", "load"])
    correlator.install(GroupRegistry(connect(redis_url), name).get('{group="press"}'), in_sample=True)
    correlator.process(np.zeros(1, EVIDENCE))
    assert len(set(correlator.fleet.places["group"][rows])) == 1
    correlator.uninstall('{group="press"}')
    assert len(set(correlator.fleet.places["group"][rows])) == 3
    assert "Deleted the models of 1 group." in outvote("models", "delete", '{group="press"}', "--groups", *where).stdout
