import doctest
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import outvote
from tests.support import history
from tests.support.history import DAY, long_frame

FRAME = long_frame(spike_at=6 * DAY)


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(page.read_text().replace("```", ""), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted
    assert not result.failed


def test_detect_gives_what_the_command_writes():
    written = history.outvote("detect", "-", "--split", 0.5, "-o", "-", stdin=FRAME.to_csv(index=False)).stdout
    expected = pd.read_csv(io.StringIO(written), parse_dates=["timestamp"]).fillna({"votes": ""})
    pd.testing.assert_frame_equal(outvote.detect(FRAME, split=0.5), expected, check_dtype=False)


def test_a_series_a_wide_frame_and_a_long_one_give_the_same_model():
    wide = FRAME.pivot(index="timestamp", columns="series", values="value")
    wide.index = pd.to_datetime(wide.index, unit="s").rename(None)
    before = wide.copy()
    assert outvote.fit(wide) == outvote.fit(FRAME)
    assert outvote.fit(wide.web)["web"] == outvote.fit(FRAME)["web"]
    pd.testing.assert_frame_equal(wide, before)


def test_a_period_counts_from_its_start():
    sales = pd.Series([3.0, 5.0], pd.period_range("2024-01", periods=2, freq="M"))
    assert outvote.detect(sales, split=0).timestamp.tolist() == list(pd.to_datetime(["2024-01", "2024-02"], utc=True))


def test_a_series_that_gets_no_model_is_named_in_a_warning():
    with pytest.warns(UserWarning, match="'db' has no model: .*needs"):
        assert list(outvote.fit(FRAME[: 7 * DAY + 5])) == ["web"]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        ([1, 2], {}, "not list"),
        (FRAME[:0], {}, "no rows"),
        (FRAME, {"memebrs": "lof"}, "unknown option memebrs"),
        (FRAME, {"match": "web"}, "unknown option match"),
        (FRAME, {"rules": outvote.Rule()}, "a list of outvote.Rule"),
        (FRAME, {"rules": [outvote.Rule(direction="Up")]}, "direction: .*'up'"),
        (FRAME, {"labels": FRAME.value > 90}, "a frame or a file of ranges"),
        (FRAME, {"labels": "absent.csv"}, "cannot read the labels: No such file"),
        (FRAME, {"models": []}, "must map names"),
        (FRAME, {"split": 0.5, "models": {}}, "only one of"),
        (FRAME.astype({"value": str}).replace({"value": {str(FRAME.value[0]): "high"}}), {}, "row 1: 'high'"),
    ],
)
def test_a_mistake_is_named(frame, options, cause):
    with pytest.raises(outvote.OutvoteError, match=cause):
        outvote.detect(frame, **options)


def test_importing_the_package_loads_no_library():
    program = "import outvote, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
