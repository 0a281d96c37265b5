"""Simulated metrics with no faults. Each kind draws all of its sizes, periods and noise at random."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from detectors.core.calendars import MONTH, Clock, read_clock, weekday_of
from detectors.core.durations import DAY, HOUR, MINUTE, WEEK
from detectors.core.points import Times, Values
from training.simulation.draws import chance, log_uniform, noise, pulse, wandering


@dataclass
class Metric:
    values: Values
    usual: Values  # what a person who knows the series expects of each point
    scale: Values  # how noisy each point is against the others
    whole: bool = False  # its values are counts


def gauge(random: Generator, times: Times, step: int) -> Metric:
    """A level with noise."""
    usual = np.full(len(times), log_uniform(random, 3, 300))
    return Metric(usual + noise(random, len(times)), usual, np.ones(len(times)))


def traffic(random: Generator, times: Times, step: int) -> Metric:
    """A daily round and a weekly one, which differ from day to day, with noise that may grow with them."""
    usual = 100 * _round(random, times, step) * _growth(random, times)
    day_to_day = log_uniform(random, 0.01, 0.25) * chance(random, 0.7)
    scale = (usual / usual.mean()) ** random.choice([0, 0.5, 1], p=[0.3, 0.2, 0.5])
    span = max(2.0, log_uniform(random, 3 * HOUR, 3 * DAY) / step)
    mean = usual * np.exp(day_to_day * wandering(random, len(times), span))
    if chance(random, 0.2):
        rate = log_uniform(random, 0.03, 5)
        return Metric(
            random.poisson(mean * rate).astype(float), usual * rate, np.sqrt(usual / usual.mean() + 0.1), whole=True
        )
    if chance(random, 0.3):
        shape = log_uniform(random, 2, 40)
        return Metric(mean * random.gamma(shape, 1 / shape, len(times)), usual, usual / usual.mean())
    values = mean + log_uniform(random, 0.5, 12) * scale * noise(random, len(times))
    return Metric(np.maximum(values, 0), usual, scale)


def latency(random: Generator, times: Times, step: int) -> Metric:
    """A floor, and a long tail above it."""
    usual = _round(random, times, step) ** random.uniform(0, 0.7)
    logs = random.normal(size=len(times)) + random.uniform(0, 1) * wandering(
        random, len(times), log_uniform(random, 2, 50)
    )
    floor = log_uniform(random, 0.05, 10)
    return Metric(floor + usual * np.exp(random.uniform(0.2, 1.1) * logs), floor + usual, usual)


def random_walk(random: Generator, times: Times, step: int) -> Metric:
    """A level that goes where it will, as a temperature or a queue does."""
    walk = log_uniform(random, 1, 25) * wandering(random, len(times), log_uniform(random, 20, 1000))
    return Metric(200 + walk + noise(random, len(times)), np.full(len(times), 200.0), np.ones(len(times)))


def cycles(random: Generator, times: Times, step: int) -> Metric:
    """A few periods that follow no calendar, on a trend."""
    rows = np.arange(len(times))
    usual = 500 + chance(random, 0.6) * random.normal(0, 60) * rows / len(rows)
    for _ in range(random.integers(1, 4)):
        period = log_uniform(random, 6, 250)
        period = round(period) if chance(random, 0.6) else period
        usual = usual + log_uniform(random, 1, 30) * np.sin(2 * np.pi * (rows / period + random.random()))
    return Metric(usual + noise(random, len(rows)), usual, np.ones(len(rows)))


def rare_counts(random: Generator, times: Times, step: int) -> Metric:
    """Errors: mostly none, and perhaps in clusters."""
    usual = log_uniform(random, 0.005, 3) * _round(random, times, step) ** chance(random, 0.4)
    clusters = np.exp(
        random.uniform(0, 1.2) * chance(random, 0.5) * wandering(random, len(times), log_uniform(random, 0.5, 10))
    )
    return Metric(random.poisson(usual * clusters).astype(float), usual, np.ones(len(times)), whole=True)


def ratio(random: Generator, times: Times, step: int) -> Metric:
    """A share of requests, which is coarse while they are few."""
    busy = _round(random, times, step) ** random.uniform(1, 3)
    requests = 1 + random.poisson(log_uniform(random, 30, 3000) * busy / busy.max())
    share = log_uniform(random, 0.003, 0.15)
    usual, scale = np.full(len(times), share), np.minimum(np.sqrt(busy.max() / busy), 20)
    return Metric(random.binomial(requests, share) / requests, usual, scale)


def on_and_off(random: Generator, times: Times, step: int) -> Metric:
    """An idle machine that works now and then, and in some spells more often."""
    count, height = len(times), log_uniform(random, 8, 1000)
    values = 5 + noise(random, count) * chance(random, 0.7)
    lasting, unlike = log_uniform(random, 1, 30 if chance(random, 0.5) else 4), log_uniform(random, 0.02, 0.6)
    spells = np.exp(random.uniform(0, 1.5) * wandering(random, count, log_uniform(random, 50, 500)))
    for start in np.flatnonzero(random.random(count) < spells * log_uniform(random, 0.015, 0.2) / (lasting + 3)):
        values[start : start + random.geometric(1 / lasting)] = height * random.lognormal(0, unlike)
    return Metric(values, np.full(count, 5.0), np.ones(count))


def sawtooth(random: Generator, times: Times, step: int) -> Metric:
    """Memory or a disk that fills, and is emptied by the clock or when it is full."""
    gains = random.gamma(log_uniform(random, 1, 30), size=len(times))
    filled = np.cumsum(gains / gains.mean())
    if step <= HOUR and chance(random, 0.5):
        cycle = (times + random.integers(DAY)) // DAY
    else:
        cycle = (filled // log_uniform(random, 8, 80)).astype(np.int64)
    firsts = np.flatnonzero(np.diff(cycle, prepend=cycle[0] - 1))
    usual = filled - np.repeat(filled[firsts], np.diff(firsts, append=len(times)))
    usual += usual.max() * log_uniform(random, 0.5, 5)
    return Metric(
        usual + np.ptp(usual) * log_uniform(random, 0.002, 0.05) * random.normal(size=len(times)),
        usual,
        np.ones(len(times)),
    )


def add_jobs(random: Generator, metric: Metric, times: Times, step: int) -> None:
    """A job by the clock, whose start and height may vary."""
    period = int(random.choice([HOUR, 6 * HOUR, DAY], p=[0.15, 0.1, 0.75]))
    if period < 6 * step or times[-1] - times[0] < 4 * period:
        return
    height = np.abs(metric.values - metric.usual).mean() * log_uniform(random, 8, 150)
    lateness, unlike = (
        chance(random, 0.6) * random.uniform(0, period / 18),
        chance(random, 0.7) * random.uniform(0, 0.25),
    )
    shape = pulse(random, max(1, round(log_uniform(random, period / 300, period / 12) / step)))
    for due in range(times[0] + random.integers(period), times[-1], period):
        start = int(np.searchsorted(times, due + random.uniform(0, lateness)))
        job = (height * random.lognormal(0, unlike) * shape)[: len(times) - start]
        metric.values[start : start + len(job)] += job
        metric.usual[start : start + len(job)] += job


def add_oddities(random: Generator, metric: Metric) -> None:
    """Bumps that are common on this series, and that nobody would report."""
    count, size = len(metric.values), np.abs(metric.values - metric.usual).mean() * log_uniform(random, 3, 25)
    lasting, unlike, upward = (
        log_uniform(random, 1, 6),
        random.uniform(0.2, 0.8),
        random.choice([1, 0.7, 0], p=[0.7, 0.2, 0.1]),
    )
    for start in np.flatnonzero(random.random(count) < log_uniform(random, 0.002, 0.02)):
        bump = size * random.lognormal(0, unlike) * pulse(random, random.geometric(1 / lasting))[: count - start]
        metric.values[start : start + len(bump)] += bump if chance(random, upward) else -bump


def add_moods(random: Generator, metric: Metric) -> None:
    """The level moves a little now and then, at once or over some points, as it does with a release."""
    count, size = len(metric.values), np.abs(np.diff(metric.values - metric.usual)).mean() * log_uniform(random, 1, 5)
    mood = np.cumsum(random.random(count) < log_uniform(random, 0.001, 0.02))
    levels = uniform_filter1d(random.laplace(0, size, mood[-1] + 1)[mood], round(log_uniform(random, 1, 40)))
    metric.values += levels * metric.scale / metric.scale.mean()


def _round(random: Generator, times: Times, step: int) -> Values:
    """A positive multiplier around 1 for the time of day, the weekday and the day of the month."""
    local = times + random.integers(24) * HOUR * (step < DAY)
    angle = 2 * np.pi * (local % DAY) / DAY
    wave = np.sin(angle)
    for harmonic in range(2, random.integers(2, 7)):
        wave = wave + random.normal(0, 0.7 / harmonic) * np.sin(harmonic * angle + random.uniform(0, 2 * np.pi))
    floor = log_uniform(random, 0.05, 4)
    if chance(random, 0.2):  # office hours
        wave = np.tanh(log_uniform(random, 3, 40) * (wave - random.uniform(-0.3, 0.5)))
    elif chance(random, 0.25):  # idle nights
        wave, floor = np.maximum(wave, random.uniform(-0.5, 0.3)), log_uniform(random, 0.005, 0.3)
    shape = np.ones(len(times))
    if step < DAY and times[-1] - times[0] > 10 * MINUTE and np.ptp(wave):
        shape = floor + (wave - wave.min()) / max(np.ptp(wave), 1.0)
    if chance(random, 0.4):
        shape = np.where(weekday_of(local) >= 5, random.uniform(0.25, 1.2), 1) * shape
    if times[-1] - times[0] > 26 * WEEK and chance(random, 0.4):
        day = read_clock(Clock.MONTH_END if chance(random, 0.5) else Clock.DAY_OF_MONTH, times, "UTC") % MONTH // DAY
        shape = np.where(day == random.choice([3, 14, 30]), random.uniform(1.5, 4), 1) * shape
    return shape / shape.mean()


def _growth(random: Generator, times: Times) -> Values:
    """Most series have none. It is at most a few percent a day, and may begin late."""
    days = (times - times[0]) / DAY
    total = np.clip(random.normal(0.4, 0.6), -0.04 * days[-1], 0.05 * days[-1]) * chance(random, 0.25)
    return np.exp(total * np.maximum(0, days / days[-1] - max(0, random.uniform(-1, 0.6))))


KINDS: dict[Callable[[Generator, Times, int], Metric], float] = {
    traffic: 0.34,
    gauge: 0.12,
    latency: 0.12,
    random_walk: 0.1,
    cycles: 0.07,
    rare_counts: 0.07,
    on_and_off: 0.11,
    ratio: 0.04,
    sawtooth: 0.03,
}
"""With the share of the series that each makes."""
