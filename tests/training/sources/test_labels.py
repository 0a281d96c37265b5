import numpy as np
import pytest

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from training.sources.labels import Range, label, read_ranges
from training.sources.tabular.options import TableOptions

POINTS = Points(["db", "web1", "web2"], np.tile(np.arange(3, dtype=np.int32), 6), np.arange(6).repeat(3), np.zeros(18))


def test_ranges_hold_both_ends_and_select_series_by_name_or_glob():
    (points,) = label([POINTS], [Range("web*", 0, 3), Range("web*", 1, 1), Range("db", 2, 2), Range("*", 5, 9)])
    found = {series.name: series.times[series.labels].tolist() for series in points.by_series()}
    assert found == {"db": [2, 5], "web1": [0, 1, 2, 3, 5], "web2": [0, 1, 2, 3, 5]}


def test_ranges_that_miss_every_point_are_pointed_out(caplog):
    label([POINTS], [Range("cache", 0, 9)])
    assert "No point lies inside" in caplog.text


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Series;From;To;Name\nweb*;1970-01-02;1970-01-03;outage\n;;;\n", Range("web*", 86_400_000, 172_800_000)),
        ("start,end\n1767225600,2026-01-01T00:00:01Z\n", Range("*", 1767225600000, 1767225601000)),
        ("series,timestamp\ndb,1767225600\n", Range("db", 1767225600000, 1767225600000)),
    ],
)
def test_a_file_of_ranges_need_not_format_times_as_the_data_does(tmp_path, table, expected):
    (tmp_path / "labels.csv").write_text(table)
    assert read_ranges(tmp_path / "labels.csv", TableOptions(time_format="%d.%m.%Y")) == [expected]


@pytest.mark.parametrize(
    ("table", "cause"),
    [("start,end\n2026-01-02,2026-01-01\n", "line 2: a range needs"), ("a,b\n1,2\n", "needs the columns")],
)
def test_a_bad_file_of_ranges_names_the_cause(tmp_path, table, cause):
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(OutvoteError, match=cause):
        read_ranges(tmp_path / "labels.csv", TableOptions())
