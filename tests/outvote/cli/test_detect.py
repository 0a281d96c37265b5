import io
import json
import shlex
import subprocess
from unittest.mock import Mock

import duckdb
import pandas as pd
import pytest

from detectors.core.errors import OutvoteError
from detectors.correlator import Correlator
from tests.support.history import DAY, START, STEP, long_frame, outvote
from tests.support.shell import OUTVOTE
from training.sources.files import read_tables

COLUMNS = "series timestamp value expected lower upper score votes anomaly alert incident rate".split()  # noqa: SIM905
SPIKE = 6 * DAY
SPIKE_TIME = "2026-01-07T00:00:00Z"
FRAME = long_frame(spike_at=SPIKE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("all.csv", index=False)


def detect(*arguments, **options):
    return pd.read_csv(io.StringIO(outvote("detect", *arguments, "-o", "-", **options).stdout))


def alerts(table):
    return table.loc[table.alert == 1, ["series", "timestamp"]].to_numpy().tolist()


def test_with_no_history_every_row_is_scored_and_the_result_is_called_in_sample():
    shown = outvote("detect", "all.csv", "--output", "out.csv").stdout
    table = pd.read_csv("out.csv")
    assert (list(table.columns), len(table)) == (COLUMNS, len(FRAME))
    assert alerts(table) == [["web", SPIKE_TIME]]
    assert "in-sample" in shown
    assert any(line.startswith(SPIKE_TIME) and "web" in line and "spike" in line for line in shown.splitlines())


def test_a_split_is_a_history_and_a_file_of_the_rest():
    past = FRAME.timestamp < START + len(FRAME) // 4 * STEP
    FRAME[past].to_csv("past.csv", index=False)
    FRAME[~past].sample(frac=1, random_state=0).to_csv("rest.csv", index=False)
    split, given = detect("all.csv", "--split", 0.5), detect("rest.csv", "--history", "past.csv")
    pd.testing.assert_frame_equal(
        given.sort_values(["timestamp", "series"], ascending=[True, False], ignore_index=True), split
    )
    assert (len(split), alerts(split)) == (len(FRAME) // 2, [["web", SPIKE_TIME]])


def test_a_history_of_one_series_serves_a_file_of_another_name():
    web = FRAME[FRAME.series == "web"].drop(columns="series")
    web[: 4 * DAY].to_csv("past.csv", index=False)
    web[4 * DAY :].to_csv("rest.csv", index=False)
    (incident,) = json.loads(outvote("detect", "rest.csv", "--history", "past.csv", "--json").stdout)["incidents"]
    assert (incident["series"], incident["timestamp"], incident["votes"].get("iforest")) == ("rest", SPIKE_TIME, True)


def test_split_zero_fits_nothing_and_reads_standard_input():
    result = outvote("detect", "-", "--split", 0, "--json", stdin=FRAME.to_csv(index=False))
    found = json.loads(result.stdout)
    assert (found["training"], found["in_sample"]) == (None, False)
    assert ("web", SPIKE_TIME) in [(incident["series"], incident["timestamp"]) for incident in found["incidents"]]


def test_only_the_chosen_members_vote():
    table = detect("all.csv", "--split", 0.5, "--members", "lof, iforest", "--vote", "share")
    assert set("+".join(table.votes.dropna()).split("+")) == {"lof", "iforest"}


def test_points_that_are_not_scored_are_counted_and_keep_their_rows():
    frame = pd.concat([FRAME, FRAME[:3]], ignore_index=True)
    frame.loc[[500, 501], "value"] = None
    frame.to_csv("gaps.csv", index=False)
    shown = outvote("detect", "gaps.csv", "-o", "out.csv").stdout
    assert "2 with a missing value, 3 with a repeated timestamp" in shown
    assert len(pd.read_csv("out.csv")) == len(frame)


def test_a_short_series_says_how_much_history_it_has_and_is_watched_online():
    result = outvote("detect", "all.csv", "--split", 0.004, "--match", "w*", "-o", "out.csv")
    assert "web has too little history" in result.stderr
    assert ["web", SPIKE_TIME] in alerts(pd.read_csv("out.csv"))


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.parquet", "out.jsonl"])
def test_every_output_format_reads_back(name):
    frame = long_frame(["=1+1", '<script>"a,b"'], days=1).assign(timestamp=lambda frame: frame.timestamp + 0.25)
    frame.to_csv("odd.csv", index=False)
    outvote("detect", "odd.csv", "--split", 0, "--output", name)
    written, given = read_tables([name]), read_tables(["odd.csv"])
    assert written.names == given.names == ['<script>"a,b"', "=1+1"]
    assert (written.times.tolist(), written.values.tolist()) == (given.times.tolist(), given.values.tolist())
    cells = duckdb.sql(f"SELECT DISTINCT series FROM '{name}' WHERE series LIKE '%1+1'").fetchall()
    assert cells == [("'=1+1" if "sv" in name.lower() else "=1+1",)]


def test_a_name_cannot_steer_the_terminal():
    FRAME.replace("web", "web\x1b[2J").to_csv("odd.csv", index=False)
    assert r"web\x1b[2J" in outvote("detect", "odd.csv").stdout


def test_labels_bring_an_evaluation_and_a_report_but_do_not_change_an_in_sample_result(tmp_path):
    (tmp_path / "labels.csv").write_text(f"series,start,end\nweb,{SPIKE_TIME},{SPIKE_TIME}\n")
    found = json.loads(outvote("detect", "all.csv", "--labels", "labels.csv", "--json", "--report", "r.html").stdout)
    assert found["evaluation"]["ensemble"]["event_f1"] == 1
    assert "<html" in (tmp_path / "r.html").read_text()
    pd.testing.assert_frame_equal(detect("all.csv", "--labels", "labels.csv"), detect("all.csv"))


def test_the_report_has_the_summarys_problems_from_one_run_of_the_correlator(tmp_path, monkeypatch):
    made = Mock(wraps=Correlator)
    monkeypatch.setattr("training.evaluation.problems.Correlator", made)
    outvote("detect", "all.csv", "--split", "0.5", "--problems", "p.jsonl", "--report", "r.html")
    ids = {json.loads(line)["problem"] for line in (tmp_path / "p.jsonl").read_text().splitlines()}
    assert ids and all(id in (tmp_path / "r.html").read_text() for id in ids)
    assert made.call_count == 1


@pytest.mark.parametrize(("time", "measured"), [(SPIKE_TIME, True), ("2026-01-02T00:00:00Z", False)])
def test_labels_in_the_fitted_part_alone_print_no_table_of_zeros(tmp_path, time, measured):
    (tmp_path / "labels.csv").write_text(f"series,start,end\nweb,{time},{time}\n")
    shown = outvote("detect", "all.csv", "--split", "0.5", "--labels", "labels.csv").stdout
    assert ("event_f1" in shown, "No labelled incident" in shown) == (measured, not measured)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--split", 1], "from 0 up to 1"),
        (["--split", 0.5, "--history", "all.csv"], "not both"),
        (["--members", "oracle"], "unknown member 'oracle'"),
        (["--vote", "loudest"], "vote: .*'weighted'"),
        (["--output", "out.xlsx"], "end its name in .csv"),
        (["--output", "nowhere/out.csv"], "a folder that exists"),
        (["--output", "./all.csv"], "would destroy your data"),
        (["--history", "absent.csv"], "absent.csv: No such file"),
        (["--since", "2030-01-01"], "leave no points"),
        (["--until", "soon"], "'soon' is not a time"),
        (["--time-column", "when"], "no column 'when': its columns are series, timestamp, value"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    with pytest.raises(OutvoteError, match=cause):
        outvote("detect", "all.csv", *arguments)


@pytest.mark.parametrize("flag", ["--since", "--until"])
def test_an_empty_time_is_refused(flag):
    with pytest.raises(OutvoteError, match="'' is not a time"):
        outvote("detect", "all.csv", flag, "")


def test_an_address_with_no_scheme_is_explained_and_not_shown(tmp_path):
    with pytest.raises(OutvoteError, match=r"neither a file nor a URL.*http://") as raised:
        outvote("detect", tmp_path / "me:hunter2@prometheus:9090", "--query", "up")
    assert "hunter2" not in str(raised.value)


def test_a_reader_that_leaves_early_is_no_error_to_tell_of(tmp_path):
    long_frame().to_csv(tmp_path / "points.csv", index=False)
    command = f"{shlex.join(OUTVOTE)} detect points.csv --split 0 --output - | head -n 1"
    result = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith("series,timestamp,")
    assert "pipe" not in result.stderr
