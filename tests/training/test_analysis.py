"""What fitting finds in a series: its step, trend, periods and type."""

import numpy as np
import pandas as pd
import pytest

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.points import Series
from tests.support.shapes import MONDAY, daily, days
from training.analysis.trend import fit_slope
from training.fitting import fit


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def described(times, values):
    return fit(Series("s", times, values)).describe()


@pytest.mark.parametrize(
    ("times", "shape", "periods"),
    [
        (days(14), lambda times: 0 * times, []),
        (days(14), lambda times: 10 * daily(times), ["1d"]),
        (days(21), lambda times: 10 * daily(times) - 8 * ((times - MONDAY) // DAY % 7 >= 5), ["1d", "1w"]),
        (days(2, MINUTE), lambda times: 10 * np.sin(2 * np.pi * times / (37 * MINUTE)), ["37m"]),
        (days(7), lambda times: 20 * (times % HOUR == 0), ["1h"]),
        (days(60, HOUR), lambda times: 10 * np.sin(2 * np.pi * times / (60 * HOUR)), ["2d12h"]),
        (days(400, DAY), lambda times: 30 * pd.to_datetime(times, unit="ms").is_month_start, ["1 month"]),
    ],
    ids=["none", "daily", "weekly", "odd", "hourly job", "long", "first of the month"],
)
def test_the_periods_that_are_there_are_found_and_no_others(random, times, shape, periods):
    assert described(times, 100 + shape(times) + random.normal(size=len(times)))["periods"] == periods


def test_growth_under_a_daily_cycle_is_a_trend(random):
    times = days(14)
    values = 3 * (times - MONDAY) / DAY + 10 * daily(times) + random.normal(size=len(times))
    assert described(times, values)["trend_per_day"] == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    "shape",
    [lambda noise: noise, lambda noise: noise + 20 * (np.arange(len(noise)) > 2000), np.cumsum],
    ids=["noise", "one shift", "random walk"],
)
def test_what_is_not_steady_growth_has_no_trend(random, shape):
    times = days(14)
    assert fit_slope(times, shape(random.normal(size=len(times))), 5 * MINUTE) == 0


def test_labelled_incidents_are_left_out(random):
    times = days(7)
    values, labels = random.normal(100, 1, len(times)), np.arange(len(times)) // 100 == 7
    quiet, loud = (fit(Series("s", times, values + size * labels, labels)) for size in (0, 500))
    assert quiet == loud
