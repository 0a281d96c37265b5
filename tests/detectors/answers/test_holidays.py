"""A holiday is expected to look like earlier ones, or else like the quiet day of the week."""

from datetime import UTC, datetime

import numpy as np
import pytest

from detectors.core.calendars import Clock, read_clock, weekday_of
from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.errors import OutvoteError
from detectors.core.holidays import check_holidays, on_holidays
from detectors.core.points import Series
from detectors.core.rules import Policy
from detectors.core.timestamps import from_datetime
from training.fitting import fit
from training.replay import replay

STEP, PER_DAY, ZONE = 10 * MINUTE, 144, "America/New_York"
START = from_datetime(datetime(2025, 11, 3, 5, tzinfo=UTC))  # a Monday's midnight there
VETERANS_DAY, THANKSGIVING, TRAINED = 8, 24, 22  # days
AMERICAN = Policy(holidays=("US",), timezone=ZONE)


def office(busy, seed=0, weekend=(5, 6), sign=1):
    """`busy` has the share of a workday's traffic that some days have."""
    times = START + STEP * np.arange(30 * PER_DAY)
    wall = read_clock(Clock.WALL, times, ZONE)
    share = np.where(np.isin(weekday_of(wall), weekend), 0.25, 1.0)
    for day, own in busy.items():
        share[day * PER_DAY : (day + 1) * PER_DAY] = own
    hump = np.exp(-(((wall % DAY / HOUR - 13) / 4) ** 2))
    return Series(
        "requests", times, 1500 + sign * (900 * share * hump + np.random.default_rng(seed).normal(0, 12, len(times)))
    )


def alert_days(series, policy, model=None):
    model = model or fit(series[: TRAINED * PER_DAY + 100], policy)
    verdicts = replay(series[TRAINED * PER_DAY + 100 :], model, policy)
    return ((verdicts.times[verdicts.alert] - START) / DAY).round(2).tolist()


def only(*days):
    return Policy(holidays=tuple(str(np.datetime64("2025-11-03") + day) for day in days), timezone=ZONE)


@pytest.mark.parametrize("shape", [{}, {"weekend": (4, 5)}, {"sign": -1}], ids=["traffic", "Friday off", "idle time"])
@pytest.mark.parametrize("busy", [0.25, 0.6, 1.0], ids=["quiet", "half", "worked"])
def test_a_first_holiday_and_the_days_after_it_raise_nothing(busy, shape):
    series = office({THANKSGIVING: busy}, **shape)
    assert alert_days(series, only(THANKSGIVING)) == []
    assert bool(alert_days(series, Policy(timezone=ZONE))) == (busy < 1)


def test_a_model_that_was_trained_with_no_holidays_follows_the_rule():
    series = office({THANKSGIVING: 0.25})
    assert alert_days(series, AMERICAN, fit(series[: TRAINED * PER_DAY], Policy(timezone=ZONE))) == []


@pytest.mark.parametrize("busy", [0.0, 1.6], ids=["quieter than a Sunday", "busier than a workday"])
def test_a_holiday_is_expected_to_look_like_earlier_ones_even_after_they_have_left_the_history(busy):
    series = office({1: busy, THANKSGIVING: busy})
    earlier = fit(series[: TRAINED * PER_DAY], only(1, THANKSGIVING))
    assert alert_days(series, only(1, THANKSGIVING), earlier) == []
    recent = series[2 * PER_DAY : TRAINED * PER_DAY]
    assert alert_days(series, only(THANKSGIVING), fit(recent, only(THANKSGIVING), earlier=earlier)) == []
    [day, *others] = alert_days(series, only(THANKSGIVING), fit(recent, only(THANKSGIVING)))
    assert int(day) == THANKSGIVING and all(each < THANKSGIVING + 1 for each in others)


@pytest.mark.parametrize("change", [-200, 300])
def test_an_outage_on_a_holiday_alerts_at_once(change):
    series, noon = office({VETERANS_DAY: 0.25, THANKSGIVING: 0.25}), int((THANKSGIVING + 0.5) * PER_DAY)
    series.values[noon : noon + 6] += change
    assert alert_days(series, AMERICAN) == [THANKSGIVING + 0.5]


def test_a_weekday_job_that_runs_on_the_holiday_too_raises_nothing():
    series = office({THANKSGIVING: 0.25})
    wall = read_clock(Clock.WALL, series.times, ZONE)
    series.values[(weekday_of(wall) < 5) & (wall % DAY // HOUR == 2)] += 400
    assert alert_days(series, only(THANKSGIVING)) == []


def test_a_series_with_no_week_to_go_by_takes_a_holiday_for_any_day():
    series = office({})
    assert replay(series, None, AMERICAN).score.tolist() == replay(series, None, Policy(timezone=ZONE)).score.tolist()


def test_regions_dates_and_zones():
    def days(*holidays, zone="UTC"):
        times = from_datetime(datetime(2026, 1, 1, 23, 30, tzinfo=UTC)) + DAY * np.arange(8)
        return (1 + np.flatnonzero(on_holidays(holidays, zone, times))).tolist()

    assert (days("DE"), days("de-by"), days("DE", "2026-01-03")) == ([1], [1, 6], [1, 3])
    assert days("DE-BY", zone="Europe/Berlin") == [5]


@pytest.mark.parametrize(("entry", "cause"), [("XX", "no holidays"), ("DE-ZZ", "no holidays"), ("Germany", "neither")])
def test_unknown_holidays_are_refused(entry, cause):
    with pytest.raises(OutvoteError, match=cause):
        check_holidays((entry,))
