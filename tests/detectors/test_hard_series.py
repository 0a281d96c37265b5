"""Series that trip detectors up, under default settings."""

import numpy as np
import pytest
from scipy.signal import lfilter

from detectors.core.calendars import Clock, read_clock
from detectors.core.durations import DAY, HOUR, MINUTE, SECOND, WEEK
from detectors.core.verdicts import Kind, Status
from detectors.stages.calibration.stage import LEAST_HISTORY
from tests.support.shapes import MONDAY, PER_DAY, STEP, daily, days, judge, traffic
from training.fitting import TooLittleHistory

TWO_WEEKS = 14 * PER_DAY
with_and_without_model = pytest.mark.parametrize("history", [TWO_WEEKS, 0], ids=["trained", "online"])


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def after(position, positions):
    return [each for each in positions if each >= position]


@with_and_without_model
@pytest.mark.parametrize("level", [0, 42.5])
def test_a_constant_series_is_quiet_until_it_moves(history, level):
    times = days(20)
    values = np.full(len(times), float(level))
    values[4500:] += 10
    outcome = judge(times, values, history)
    assert outcome.alerts == [4500]
    assert len(outcome.resolved) == 1


@pytest.mark.parametrize("history", [0, LEAST_HISTORY], ids=["online", "shortest model"])
def test_noise_that_lingers_opens_no_incident_when_the_warm_up_ends(history):
    times, alerts = days(1)[:64], []
    for seed in range(40):
        noise = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=100))[-len(times) :]
        alerts += judge(times, 50 + noise, history).alerts
    assert alerts == []


@with_and_without_model
def test_a_burst_among_small_counts_alerts_and_does_not_echo(random, history):
    times = days(21)
    values = random.poisson(0.05, len(times))
    values[4500:4506] = 30
    assert after(TWO_WEEKS, judge(times, values, history).alerts) == [4500]


def test_a_burst_in_the_history_does_not_echo(random):
    times = days(7)
    values = random.poisson(0.05, len(times))
    values[700:706] = 30
    assert judge(times, values, 3 * PER_DAY).alerts == []


@pytest.mark.parametrize("noise", [0, 2], ids=["frozen", "noisy"])
@pytest.mark.parametrize("hour", [0, 6, 9])
def test_a_periodic_series_that_goes_flat_is_stuck(random, noise, hour):
    times = days(17)
    values, start = traffic(times, random), 16 * PER_DAY + 12 * hour
    values[start:] = random.normal(100, noise, len(times) - start)
    outcome = judge(times, values, TWO_WEEKS)
    assert len(outcome.opened) == 1
    assert start <= outcome.opened[0] < start + 24
    assert Kind.STUCK in outcome.kinds


def test_an_outage_that_ends_frozen_resolves_and_does_not_deafen(random):
    times = days(22)
    values = traffic(times, random)
    values[4400:4440] -= 50
    values[4440:5200] = 0
    values[5600] += 25
    outcome = judge(times, values, TWO_WEEKS)
    assert (outcome.opened[0], outcome.opened[-1]) == (4400, 5600)
    assert outcome.resolved[0] < 4440 + 2 * PER_DAY


@pytest.mark.parametrize("shift", [15, -40, 1000])
@pytest.mark.parametrize("step", [MINUTE, STEP, HOUR])
def test_a_lasting_shift_is_one_incident_and_becomes_normal(random, shift, step):
    times, per_day = days(24, step), DAY // step
    values, start, spike = traffic(times, random), 15 * per_day, 20 * per_day
    values[start:] += shift
    values[spike] += 30
    outcome = judge(times, values, 14 * per_day)
    assert outcome.opened[0] - start in range(3)
    assert outcome.opened[1:] == [spike]
    assert outcome.resolved[0] < start + 3 * per_day
    assert outcome.verdicts.kind[outcome.resolved[0] - outcome.first] == Kind.SHIFT
    assert np.abs(outcome.verdicts.value - outcome.verdicts.expected)[-per_day:].mean() < 3


@with_and_without_model
@pytest.mark.parametrize("growth", [lambda day: 20 * day, lambda day: 300 * 1.02**day], ids=["linear", "compound"])
def test_steady_growth_is_quiet_long_after_training(random, history, growth):
    times = days(120)
    values = 100 + growth((times - MONDAY) / DAY) + random.normal(0, 2, len(times))
    values[-100] += 200
    assert after(PER_DAY, judge(times, values, history).alerts) == [len(times) - 100]


@pytest.mark.parametrize("step", [STEP, HOUR])
@pytest.mark.parametrize("weeks", [2, 4])
def test_weekends_are_quiet_and_a_weekday_at_their_level_is_not(random, step, weeks):
    times, per_day = days(7 * (weeks + 3), step), DAY // step
    day = (times - MONDAY) // DAY
    outage = 7 * (weeks + 2) + 2
    busy = (day % 7 < 5) & (day != outage)
    values = 30 + np.where(busy, 50, 8) * (1 + daily(times)) + random.normal(0, 2, len(times))
    outcome = judge(times, values, 7 * weeks * per_day)
    assert [position // per_day for position in outcome.opened] == [outage]


@pytest.mark.parametrize("start", ["2026-03-04", "2026-09-30"], ids=["spring", "autumn"])
@pytest.mark.parametrize("shape", [daily, lambda wall: np.tanh(6 * daily(wall))], ids=["smooth", "office hours"])
def test_a_clock_change_is_quiet_with_the_zone_and_at_most_one_incident_without(random, start, shape):
    times = days(40, start=int(np.datetime64(start, "ms").astype(int)))
    values = 100 + 40 * shape(read_clock(Clock.WALL, times, "Europe/Berlin")) + random.normal(0, 2, len(times))
    assert judge(times, values, 21 * PER_DAY, timezone="Europe/Berlin").alerts == []
    assert len(judge(times, values, 21 * PER_DAY).opened) <= 1


@with_and_without_model
def test_a_counter_is_scored_as_a_rate_and_quiet_at_its_resets(random, history):
    times = days(20)
    counts = traffic(times, random) * 300
    counts[5000] *= 3
    total = counts.cumsum()
    for reset in (2000, 4500):
        total[reset:] -= total[reset] - 7
    outcome = judge(times, total, history)
    assert after(PER_DAY, outcome.alerts) == [5000]
    assert outcome.verdicts.value[-100:] == pytest.approx(counts[-100:] / 300)


@with_and_without_model
@pytest.mark.parametrize("noise", [0, 2])
def test_a_rate_is_not_differenced_again(random, history, noise):
    times = days(16)
    values = traffic(times, random, noise)
    assert judge(times, values, history).verdicts.value[-PER_DAY:].tolist() == values[-PER_DAY:].tolist()


@with_and_without_model
@pytest.mark.parametrize("apart", [3, 12, 40])
def test_spike_recovery_spike_flags_both(random, history, apart):
    times = days(16)
    values = random.normal(100, 2, len(times))
    values[[4400, 4400 + apart]] += 25
    outcome = judge(times, values, history)
    assert {4400, 4400 + apart} <= set(outcome.anomalies)
    assert after(PER_DAY, outcome.alerts) == ([4400, 4440] if apart == 40 else [4400])


@pytest.mark.parametrize("hours", [1, 8])
@pytest.mark.parametrize("day", [5, 13])
def test_an_outage_in_the_history_alerts_when_it_recurs(random, hours, day):
    times = days(22)
    values = traffic(times, random)
    starts = [each * PER_DAY + 120 for each in (day, day + 7)] if day > 7 else [day * PER_DAY + 120, 15 * PER_DAY + 120]
    for start in starts:
        values[start : start + 12 * hours] *= 0.3
    assert judge(times, values, TWO_WEEKS).opened == [starts[1]]


@with_and_without_model
@pytest.mark.parametrize("length", [1, 30])
def test_a_drop_to_zero_alerts_even_in_wide_noise(random, history, length):
    times = days(16)
    values = random.uniform(20, 180, len(times))
    values[4400 : 4400 + length] = 0
    outcome = judge(times, values, history)
    assert after(PER_DAY, outcome.opened) == [4400]
    assert Kind.DIP in outcome.kinds


@with_and_without_model
def test_values_that_are_not_numbers_are_missing(random, history):
    times = days(17)
    values = traffic(times, random)
    holes = random.choice(np.arange(50, 4700), 300, replace=False)
    values[holes] = random.choice([np.nan, np.inf, -np.inf], 300)
    values[4800] += 60
    outcome = judge(times, values, history)
    assert outcome.where(outcome.verdicts.status == Status.MISSING) == after(history, sorted(holes))
    assert after(2 * PER_DAY, outcome.alerts) == [4800]


@with_and_without_model
@pytest.mark.parametrize(("scale", "offset"), [(2.0**64 / 300, 0), (1e-14, 0), (2.0**20, 2.0**63), (1e100, 0)])
def test_the_size_of_the_values_does_not_matter(random, history, scale, offset):
    times = days(17)
    values = traffic(times, random)
    values[4400] += 50
    values[4600:4620] -= 30
    usual = judge(times, values, history).alerts
    assert after(2 * PER_DAY, usual) == [4400, 4600]
    assert judge(times, values * scale + offset, history).alerts == usual


def test_irregular_spacing_and_a_gap_keep_the_phase(random):
    times = MONDAY + (random.uniform(0.2, 1.8, 6000) * STEP).cumsum().astype(int)
    times[4500:] += DAY + 7 * HOUR
    values = traffic(times, random)
    values[4520] += 25
    outcome = judge(times, values, TWO_WEEKS)
    assert outcome.alerts == [4520]
    assert np.abs(values[TWO_WEEKS:] - outcome.verdicts.expected).mean() < 2


def test_resuming_after_a_gap_is_no_anomaly_without_a_model(random):
    times = days(8)
    times[5 * PER_DAY :] += DAY + 11 * HOUR
    assert after(2 * PER_DAY, judge(times, traffic(times, random), 0).alerts) == []


@pytest.mark.parametrize("history", [24, 36])
def test_monthly_data_follows_the_calendar(random, history):
    months = np.arange("2020-01", "2024-01", dtype="datetime64[M]")
    values = 100 + np.arange(48) + np.tile([0, -10, 5, 0, 10, 20, -20, -30, 0, 10, 30, 80], 4) + random.normal(0, 2, 48)
    values[41] -= 60
    outcome = judge(months.astype("datetime64[ms]").astype(int), values, history)
    assert outcome.model.describe()["periods"] == ["12 months"]
    assert outcome.alerts == [41]
    assert set(outcome.verdicts.status) == {Status.SCORED}


def test_too_little_history_says_how_much_it_has_and_needs(random):
    times = days(1)
    with pytest.raises(TooLittleHistory, match="it needs 24 usable points and has 10"):
        judge(times, traffic(times, random), 10)


@with_and_without_model
def test_repeated_and_late_points_are_counted_and_change_nothing(random, history):
    times = days(16)
    values = traffic(times, random)
    places, earlier = [4300, 4400, 4500], [4299, 4390, 4000]
    extra = judge(np.insert(times, places, times[earlier]), np.insert(values, places, 1e6), history)
    status = extra.verdicts.status
    assert (extra.where(status == Status.REPEATED), extra.where(status == Status.LATE)) == ([4300, 4401], [4502])
    assert (
        extra.verdicts.score[status < Status.REPEATED].tolist() == judge(times, values, history).verdicts.score.tolist()
    )


@with_and_without_model
@pytest.mark.parametrize("ahead", [2 * HOUR, 3 * DAY, 3000 * WEEK])
@pytest.mark.parametrize("position", [0, 300])
def test_one_wild_timestamp_does_not_make_later_points_late(random, history, ahead, position):
    times = days(17)
    values = random.normal(100, 2, len(times))
    times[history + position] += ahead
    values[4700] += 30
    outcome = judge(times, values, history)
    assert not (outcome.verdicts.status == Status.LATE).any()
    assert after(PER_DAY, outcome.alerts) == [4700]


def test_wild_timestamps_in_the_history_do_not_put_the_model_off(random):
    times = days(17)
    values = traffic(times, random)
    times[TWO_WEEKS - 2 : TWO_WEEKS] += 3000 * WEEK
    assert judge(times, values, TWO_WEEKS).model.end == times[TWO_WEEKS - 3]


def test_a_nightly_job_is_learned_and_one_at_noon_alerts(random):
    times = days(21)
    values = random.normal(10, 1, len(times))
    values[30::PER_DAY] += random.normal(40, 2, 21)
    values[18 * PER_DAY + 144] += 40
    assert judge(times, values, 7 * PER_DAY).alerts == [18 * PER_DAY + 144]


NOISES = {
    "gaussian": lambda random, size: random.normal(50, 5, size),
    "student": lambda random, size: random.standard_t(3, size),
    "cauchy": lambda random, size: random.standard_cauchy(size),
    "lognormal": lambda random, size: random.lognormal(0, 1, size),
}


@pytest.mark.parametrize("trained", [True, False], ids=["trained", "online"])
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("step", "weeks"), [(15 * SECOND, 6), (MINUTE, 10), (STEP, 20), (HOUR, 40)])
def test_noise_stays_within_the_budget_of_one_false_alert_a_week(random, trained, noise, step, weeks):
    times = days(7 * (weeks + 2), step)
    outcome = judge(times, NOISES[noise](random, len(times)), 2 * WEEK // step * trained)
    assert len(after(2 * WEEK // step, outcome.alerts)) <= weeks
