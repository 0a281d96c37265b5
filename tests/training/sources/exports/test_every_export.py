"""What holds for every tool's export."""

import gzip
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.core.errors import OutvoteError
from tests.support.history import DAY, daily, outvote
from tests.training.sources.exports.writers import WRITERS
from training.sources.files import read_tables
from training.sources.labels import read_ranges
from training.sources.tabular.options import TableOptions

SECONDS = np.array([1_750_000_000, 1_750_000_060, 1_750_000_120])
VALUES = np.array([[1.25, 2.5, 3.75], [10.5, 20.25, 30.5]])


def columns(points):
    return [(each.times.tolist(), each.values.tolist()) for each in points.by_series()]


@pytest.mark.parametrize("tool", WRITERS)
def test_it_is_read_from_a_folder_and_compressed_on_standard_input(tool, tmp_path, monkeypatch):
    suffix, write = WRITERS[tool]
    expected = [((SECONDS * 1000).tolist(), row) for row in VALUES.tolist()]
    (tmp_path / f"export.{suffix}").write_bytes(write(SECONDS, VALUES))
    (tmp_path / "settings.json").write_text('{"time": 1750000000, "value": 1}')
    assert columns(read_tables([tmp_path])) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(write(SECONDS, VALUES)))))
    assert columns(read_tables(["-"])) == expected


def test_as_labels_its_points_are_ranges(tmp_path):
    (tmp_path / "bad.json").write_bytes(WRITERS["prometheus"][1](SECONDS[:1], VALUES[:1, :1]))
    (only,) = read_ranges(tmp_path / "bad.json", TableOptions())
    assert (only.series, only.start, only.end) == ('load{host="h0"}', SECONDS[0] * 1000, SECONDS[0] * 1000)


def test_a_history_serves_the_same_series_whatever_their_table_numbers(tmp_path):
    seconds, load = daily(days=6)
    levels, write = np.array([load, load + 500, load + 1000]), WRITERS["influx"][1]
    (tmp_path / "past.csv").write_bytes(write(seconds[: 5 * DAY], levels[1:, : 5 * DAY], first=1))
    levels[2, -100] -= 500  # to its neighbour's level
    (tmp_path / "today.csv").write_bytes(write(seconds[5 * DAY :], levels[:, 5 * DAY :]))
    shown = outvote("detect", tmp_path / "today.csv", "--history", tmp_path / "past.csv", "--json").stdout
    assert [incident["series"] for incident in json.loads(shown)["incidents"]] == ['system_load{host="h2"}']


def test_plain_csv_loads_no_library_for_workbooks_or_servers(tmp_path):
    (tmp_path / "plain.csv").write_text("time,value\n2025-01-01,1\n")
    program = "import sys, training.sources.files as f; f.read_tables(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "plain.csv"], text=True).split()
    assert "duckdb" in loaded and not {"python_calamine", "httpx"} & set(loaded)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.sampled_from([tool for tool in WRITERS if tool != "workbook"]),
    st.sampled_from(range(400)),
    st.integers(0, 12),
    st.sampled_from([*',;"\n[]{}#-9', "", "null", "1e999", "\\ud800"]),
)
def test_a_damaged_one_is_read_or_refused_but_never_a_crash(tmp_path_factory, tool, where, removed, inserted):
    data, path = WRITERS[tool][1](SECONDS, VALUES), tmp_path_factory.mktemp("damaged") / "export"
    place = where % len(data)
    path.write_bytes(data[:place] + inserted.encode() + data[place + removed :])
    try:
        points = read_tables([path])
    except OutvoteError as error:
        assert str(path) in str(error)
    else:
        assert len(points) > 0
