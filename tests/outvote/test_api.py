import doctest
import inspect
import io
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import outvote
from detectors.core.rules import Policy
from outvote.api import Holidays, Names
from tests.support import history
from tests.support.history import DAY, long_frame
from training.job.options import TrainingOptions
from training.sources.tabular.options import TableOptions

FRAME = long_frame(spike_at=6 * DAY)
MANUAL = Path(__file__).parents[2] / "docs" / "python.md"
ONLY_IN_RULES = {"above", "below", "for_", "severity", "group_by", "relations", "silent_after"}
OPTIONS = [
    *fields(TableOptions),
    *fields(TrainingOptions),
    *(field for field in fields(outvote.Rule) if field.name in Policy.__dataclass_fields__.keys() - ONLY_IN_RULES),
]


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(MANUAL.read_text().replace("```", ""), {}, MANUAL.name, None, 0)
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
        (FRAME, {"vote": "loudest"}, "vote: .*'weighted'"),
        (FRAME, {"share": 2}, "share must be"),
        (FRAME, {"members": "oracle"}, "unknown member 'oracle'"),
        (FRAME, {"decimal": ";"}, "the decimal mark is"),
        (FRAME, {"time_column": "when"}, "no column 'when'"),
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


@pytest.mark.parametrize("keyword", ["memebrs", "match"])
def test_an_unknown_keyword_is_named(keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        outvote.detect(FRAME, **{keyword: "lof"})


@pytest.mark.parametrize(
    ("function", "own"),
    [
        (outvote.fit, []),
        (outvote.detect, ["history", "split", "models", "report"]),
        (outvote.evaluate, ["history", "split", "models"]),
    ],
)
def test_the_signature_the_docstring_and_the_dataclasses_agree(function, own):
    parameters = inspect.signature(function).parameters
    assert set(parameters) == {"frame", "labels", "rules", "mutes", *own, *(field.name for field in OPTIONS)}
    assert sorted(re.findall(r"^    (\w+): \S", function.__doc__, re.MULTILINE)) == sorted(parameters)
    # Where a field holds a tuple of names, the caller may give one name or any sequence.
    widened = {tuple[str, ...]: Names, tuple[str, ...] | None: Names | None}
    widened[outvote.Rule.__dataclass_fields__["holidays"].type] = Holidays | None
    for field in OPTIONS:
        parameter = parameters[field.name]
        assert parameter.kind == parameter.KEYWORD_ONLY
        assert (parameter.annotation, parameter.default) == (widened.get(field.type, field.type), field.default)


def test_the_manual_lists_every_option():
    table = [line for line in MANUAL.read_text().partition("## Options")[2].splitlines() if line.startswith("|")]
    assert set(re.findall(r"`(\w+)`", "".join(table))) == {"rules", "mutes", *(field.name for field in OPTIONS)}


def test_importing_the_package_loads_no_library():
    program = "import outvote, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
