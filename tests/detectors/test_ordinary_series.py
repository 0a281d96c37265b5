"""Series that any fleet has, and on which a plain detector pages daily or not at all."""

import numpy as np
import pandas as pd
import pytest

from detectors.core.durations import DAY, HOUR, MINUTE, SECOND
from detectors.core.verdicts import Change, Kind, Reason, Status
from tests.support.shapes import MONDAY, PER_DAY, daily, days, judge, traffic

TWO_WEEKS = 14 * PER_DAY


@pytest.fixture(params=range(2))
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("history", [10 * PER_DAY, 0], ids=["trained", "online"])
def test_a_job_whose_minute_and_height_vary_is_quiet_and_alerts_at_another_hour(random, history):
    times = days(20)
    values, fault = random.normal(25, 2, len(times)), 17 * PER_DAY + 200
    for start in [*(np.arange(20) * PER_DAY + 24 + random.integers(9, size=20)), fault]:
        values[start : start + 4] += random.normal(60, 5)
    assert [at for at in judge(times, values, history).alerts if at > 3 * PER_DAY] == [fault]


def test_the_sharp_edges_of_office_hours_are_quiet_without_a_model(random):
    times = days(10)
    hour = times % DAY / HOUR
    values = np.where((hour >= 8.5) & (hour < 17), 90, 15) * random.normal(1, 0.05, len(times))
    assert [at for at in judge(times, values, 0).alerts if at > 2 * PER_DAY] == []


def test_a_morning_on_which_noisy_traffic_never_starts_alerts(random):
    times = days(16)
    usual, start = 5 + 400 * np.maximum(0, daily(times)), 15 * PER_DAY + 72
    usual[start : start + 60] = 5
    alerts = judge(times, usual * random.gamma(8, 1 / 8, len(times)), TWO_WEEKS).alerts
    assert start < alerts[0] < start + 36


def test_a_slow_leak_is_one_shift(random):
    times = days(30)
    values = traffic(times, random) + np.maximum(0, np.arange(len(times)) - 15 * PER_DAY) * 2.5 / PER_DAY
    outcome = judge(times, values, TWO_WEEKS)
    assert outcome.kinds == [Kind.SHIFT]
    assert outcome.alerts[0] < 22 * PER_DAY


def test_seasons_that_multiply_grow_with_the_level(random):
    times = days(50, HOUR)
    growth = 3 ** np.maximum(0, (times - MONDAY) / DAY / 30 - 2 / 3)
    usual = 500 * (1.3 + daily(times)) * growth
    outcome = judge(times, usual * random.normal(1, 0.04, len(times)), 20 * 24)
    assert len(outcome.alerts) <= 1
    assert outcome.verdicts.expected[-48:] == pytest.approx(usual[-48:], abs=0.1 * usual.max())


@pytest.mark.parametrize("special", ["is_month_end", "last workday"])
def test_month_ends_are_quiet_and_the_same_load_in_mid_month_is_not(random, special):
    dates = pd.date_range("2024-01-01", "2025-12-31")
    busy = dates.is_month_end if special == "is_month_end" else dates.map(pd.offsets.BMonthEnd().is_on_offset)
    values, fault = np.where(busy, 900, 400) * random.normal(1, 0.03, len(dates)), dates.get_loc("2025-09-10")
    values[fault] = 900
    assert judge(dates.as_unit("ms").asi8, values, 450).alerts == [fault]


def test_a_noisy_weekday_has_a_wider_band(random):
    times = days(42)
    monday = (times - MONDAY) // DAY % 7 == 0
    outcome = judge(times, 100 + random.normal(0, np.where(monday, 6, 2)), 28 * PER_DAY)
    widths = outcome.verdicts.upper - outcome.verdicts.lower
    assert outcome.alerts == []
    assert np.median(widths[monday[28 * PER_DAY :]]) > 2 * np.median(widths)


def test_an_incident_in_a_short_history_does_not_hide_the_next(random):
    values = random.normal(300, 10, 50)
    values[[20, 40]] += 250
    assert judge(days(50, DAY), values, 32).alerts == [40]


def test_outliers_in_clean_noise_are_told_although_larger_ones_came_before(random):
    times = days(24)
    values, later = traffic(times, random), [4400, 5100, 5800, 6500]
    values[[1000, 2500]] += 60
    values[later] += 20
    assert judge(times, values, TWO_WEEKS).alerts == later


def test_the_onset_of_an_incident_does_not_raise_the_bar_of_a_fast_series(random):
    values = random.normal(20, 1, 4000)
    values[3500:3620] += 8
    assert judge(MONDAY + np.arange(4000) * SECOND, values, 3000).opened[0] in range(3500, 3510)


def test_an_untrained_series_learns_its_daily_round_within_days(random):
    times = days(6, MINUTE)
    values = traffic(times, random)
    verdicts = judge(times, values, 0).verdicts
    assert np.abs(verdicts.expected - values)[-1440:].mean() < np.abs(values - 100).mean() / 3


def test_the_band_of_a_positive_series_stays_above_zero(random):
    times = days(9)
    verdicts = judge(times, random.lognormal(0, 0.7, len(times)), 7 * PER_DAY).verdicts
    assert (verdicts.lower[verdicts.status == Status.SCORED] > 0).all()


@pytest.mark.parametrize(("length", "reason"), [(20, Reason.RECOVERED), (4 * PER_DAY, Reason.NEW_NORMAL)])
def test_a_resolved_incident_says_whether_the_series_came_back(random, length, reason):
    times = days(18)
    values = random.normal(2, 0.2, len(times))
    values[TWO_WEEKS + 50 :][:length] *= 10
    verdicts = judge(times, values, TWO_WEEKS).verdicts
    assert verdicts.reason[verdicts.change == Change.RESOLVED].tolist() == [reason]


def test_a_spike_is_told_while_a_shift_is_still_settling(random):
    times = days(17)
    values, spike = traffic(times, random), TWO_WEEKS + 300
    values[TWO_WEEKS + 50 :] += 40
    values[spike] += 40
    outcome = judge(times, values, TWO_WEEKS)
    assert outcome.alerts == [TWO_WEEKS + 50, spike]
    assert outcome.resolved[0] > spike
