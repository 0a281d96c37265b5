"""Which series are counters, and how those that only rise are judged."""

import numpy as np
import pytest

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.points import Declared, Series
from detectors.core.rules import Policy
from detectors.core.verdicts import Change, Kind
from tests.support.shapes import MONDAY, PER_DAY, days
from training.fitting import fit
from training.replay import replay

with_and_without_model = pytest.mark.parametrize("history", [7 * PER_DAY, 0], ids=["trained", "online"])


def run(name, values, history, declared=Declared.NOTHING):
    series = Series(name, days(30)[: len(values)], np.asarray(values, float), declared=declared)
    return replay(series[history:], fit(series[:history]) if history else None, Policy())


def rising(count=9 * PER_DAY):
    return 1e7 + np.random.default_rng(0).poisson(300, count).cumsum()


@pytest.mark.parametrize(
    ("name", "values", "step", "kind"),
    [
        ("x_total", np.arange(200) * 7, MINUTE, "counter"),
        ("x", np.arange(200) * 7, MINUTE, "rising"),
        ("x", np.arange(200) % 90 * 7, MINUTE, "counter"),
        ("x_bytes", np.arange(200) % 90 * 7, MINUTE, "rising"),
        ("x", np.arange(200) % 5, MINUTE, "gauge"),
        ("x", np.arange(200) // 100, MINUTE, "gauge"),
        ("x", np.arange(200) - 50, MINUTE, "rising"),
        ("x", np.arange(200), DAY, "rising"),
        ("x_total", np.zeros(200), HOUR, "counter"),
        ("x_count", np.random.default_rng(0).poisson(50, 200), MINUTE, "gauge"),
    ],
    ids=["named", "rising", "resets", "unit", "sawtooth", "one shift", "negative", "slow growth", "still", "misnamed"],
)
def test_a_counter_is_told_by_its_name_or_its_resets(name, values, step, kind):
    assert fit(Series(name, MONDAY + np.arange(200) * step, values.astype(float))).describe()["type"] == kind


@with_and_without_model
@pytest.mark.parametrize(
    ("name", "declared", "rate"),
    [("x_total", Declared.GAUGE, False), ("x_bytes", Declared.COUNTER, True), ("x_total", Declared.NOTHING, True)],
)
def test_a_declared_type_wins_over_the_name(history, name, declared, rate):
    values = rising()
    verdicts = run(name, values, history, declared)
    assert set(verdicts.rate) == {rate}
    assert verdicts.value[-100:] == pytest.approx(np.diff(values)[-100:] / 300 if rate else values[-100:])


@with_and_without_model
def test_a_rising_series_keeps_its_units_and_alerts_when_it_falls(history):
    values = rising()
    values[2400:] -= 6e6
    verdicts, at = run("rows", values, history), 2400 - history
    assert verdicts.value.tolist() == values[history:].tolist()
    assert np.flatnonzero(verdicts.alert).tolist() == [at]
    assert verdicts.kind[at] == Kind.DIP
    assert verdicts.lower[at] < values[2399] + 300 < verdicts.upper[at]
    assert np.count_nonzero(verdicts.change == Change.RESOLVED) == 1


@with_and_without_model
def test_a_wrap_is_counted_through(history):
    octets = np.random.default_rng(0).normal(4e8, 1e7, 9 * PER_DAY).round()
    verdicts = run("ifInOctets", octets.cumsum() % 2**32, history)
    assert verdicts.value[-500:] == pytest.approx(octets[-500:] / 300)
    assert not verdicts.alert.any()
