"""Planting disturbances in a simulated metric, from blips that nobody would report to outages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter, uniform_filter1d

from detectors.core.durations import DAY, HOUR
from detectors.core.points import Values
from training.simulation.draws import chance, log_uniform, pulse
from training.simulation.metrics import Metric

EXTREME_RANK = 1 / 1000  # share of the points that lie beyond a series' extremes
LEAST_RANK = 2  # and their least number
NOISE_RANK, NOISE_BAR = 0.9, 3.0  # a quantile of the errors, and the multiple of it that no light-tailed noise reaches
CHANCE_PEAKS = 8  # of the noise, each way, count as disturbances
LONGEST_MEAN = 16  # points: a longer disturbance stands out no better
SURROUNDINGS = 8  # times its length: it is seen against the points this near
SHIFT_POINTS = 30  # of a lasting shift are its onset
USUAL_SHARE = 0.4  # of a series' disturbances are of the kind that it is prone to


@dataclass(frozen=True)
class Disturbance:
    part: slice
    peak: float  # in the metric's units
    size: float  # against what the series does by itself over a stretch of that length
    plain: bool = False  # it is a fault whatever its size, as a frozen value is


class Canvas:
    """A metric, what has been planted in it, and what it did before that."""

    def __init__(self, random: Generator, metric: Metric, step: int) -> None:
        self.metric, self.step, self.positive = metric, step, bool(metric.values.min() >= 0)
        self.upward, self.size = random.choice([0.95, 0.6, 0.2], p=[0.5, 0.35, 0.15]), log_uniform(random, 1.3, 5)
        self.planted: list[Disturbance] = []
        self._errors = (metric.values - metric.usual) / metric.scale
        self._bars: dict[tuple[int, int], float] = {}

    def part(self, start: int, length: int) -> slice:
        return slice(int(start), int(min(start + length, len(self._errors))))

    def visible(self, part: slice, sign: int) -> float:
        """The size from which a change of these points stands out."""
        length = 1 << (part.stop - part.start - 1).bit_length()
        if (length, sign) not in self._bars:
            self._bars[length, sign] = self._bar(length, sign)
        scale = self.metric.scale[part].max()
        own = self._bars[length, sign] * np.sqrt(scale * max(scale, self.metric.scale.mean()))
        return float(max(own, 2.0 * self.metric.whole, 1e-9))

    def chance_peaks(self) -> list[Disturbance]:
        """Nobody can tell a rare peak of the noise from a fault of its size."""
        errors, peaks = self._sudden(1), []
        for sign in 1, -1:
            for at in np.argsort(-sign * errors)[:CHANCE_PEAKS]:
                peak, part = sign * errors[at] * self.metric.scale[at], self.part(at, 1)
                peaks.append(Disturbance(part, peak, peak / self.visible(part, sign)))
        return peaks

    def add(self, part: slice, change: Values, sign: int, plain: bool = False) -> None:
        before = self.metric.values[part]
        after = np.maximum(before + change, 0) if self.positive else before + change
        peak = float(np.max(sign * (after - before)))
        self.metric.values[part] = after
        self.planted.append(Disturbance(part, peak, peak / self.visible(part, sign), plain))

    def _sudden(self, length: int) -> Values:
        """The errors, less what moves too slowly to hide a disturbance of this length."""
        return self._errors - median_filter(self._errors, min(SURROUNDINGS * (length + 2) + 1, len(self._errors)))

    def _bar(self, length: int, sign: int) -> float:
        errors = self._sudden(length)
        means = uniform_filter1d(errors, min(LONGEST_MEAN, (length + 2) // 3))
        extreme = np.quantile(sign * means, 1 - max(EXTREME_RANK, LEAST_RANK / len(means)))
        noise = NOISE_BAR * np.quantile(np.abs(means), NOISE_RANK)
        return float(max(extreme + 0.3 * np.quantile(np.abs(errors), 0.98), noise))


def blip(random: Generator, canvas: Canvas, start: int) -> None:
    """A point or two that are off, by a size with no typical value."""
    part, sign = canvas.part(start, 1 + chance(random, 0.2)), 1 if chance(random, canvas.upward) else -1
    size = 0.6 * (1 + random.pareto(1.8))
    canvas.add(part, sign * size * canvas.visible(part, sign) * pulse(random, part.stop - part.start), sign)


def excursion(random: Generator, canvas: Canvas, start: int) -> None:
    """A spike, a dip, or a longer pulse of any shape."""
    longest = _longest(canvas) if chance(random, 0.45) else 12
    length = 1 if chance(random, 0.2) else round(log_uniform(random, 2, longest))
    part, sign = canvas.part(start, length), 1 if chance(random, canvas.upward) else -1
    size = log_uniform(random, 5, 200) if chance(random, 0.05) else canvas.size * random.lognormal(0, 0.55)
    canvas.add(part, sign * size * canvas.visible(part, sign) * pulse(random, part.stop - part.start), sign)


def outage(random: Generator, canvas: Canvas, start: int) -> None:
    """Most of the value is lost, or all of it."""
    part, metric = canvas.part(start, round(log_uniform(random, 1, _longest(canvas)))), canvas.metric
    left = 0.0 if chance(random, 0.3) else log_uniform(random, 0.02, 0.6)
    # A noisy series may never come near zero, and then a small share of it is plain to see.
    lowest = np.quantile(metric.values / np.maximum(metric.usual, 1e-9), EXTREME_RANK)
    plain = bool(left < 0.3 * lowest and metric.usual[part].max() > 0.3 * metric.values.mean())
    if canvas.positive:
        canvas.add(part, metric.values[part] * (left - 1), -1, plain)


def missed_round(random: Generator, canvas: Canvas, start: int) -> None:
    """The series stays where it is while it should move on, as on a morning that never starts."""
    next_day = canvas.metric.usual[start : start + max(1, DAY // canvas.step)]
    if chance(random, 0.7):  # from the end of the night
        start += int(np.flatnonzero(next_day <= next_day.min() + 0.01 * np.ptp(next_day))[-1])
    part = canvas.part(start, max(3, round(random.uniform(3, 12) * HOUR / canvas.step)))
    usual, values = canvas.metric.usual[part], canvas.metric.values[part]
    change, gaps = values * (usual[0] / np.maximum(usual, 1e-9) - 1), np.abs(usual - usual[0])
    onset = int(np.argmax(gaps > 0.15 * gaps.max()))
    values[:onset] += change[:onset]
    plain = bool(usual[0] < 0.25 * np.median(usual) and np.median(values[onset:]) > 0.5 * np.median(usual))
    canvas.add(slice(part.start + onset, part.stop), change[onset:], 1 if change.sum() > 0 else -1, plain)


def shift(random: Generator, canvas: Canvas, start: int) -> None:
    """A new level for good, by a sum or by a factor. Only its onset is an anomaly."""
    part, sign, metric = canvas.part(start, SHIFT_POINTS), 1 if chance(random, 0.6) else -1, canvas.metric
    size, level = log_uniform(random, 1, 5), metric.usual[part].mean()
    change = sign * size * canvas.visible(part, sign)
    if canvas.positive and change < -0.9 * level:
        return
    if canvas.positive and level > 0 and change < 3 * level and chance(random, 0.5):
        for column in metric.values, metric.usual, metric.scale:
            column[start:] *= 1 + change / level
    else:
        metric.values[start:] += change
        metric.usual[start:] += change
    canvas.planted.append(Disturbance(part, abs(change), size))


def tremor(random: Generator, canvas: Canvas, start: int) -> None:
    """The noise is several times the usual for a while."""
    part = canvas.part(start, round(log_uniform(random, 6, 60)))
    size = max(canvas.visible(canvas.part(start, 1), sign) for sign in (1, -1))
    canvas.add(part, random.uniform(0.5, 1.5) * size * random.normal(size=part.stop - part.start), 1)


def freeze(random: Generator, canvas: Canvas, start: int) -> None:
    """The last value is repeated."""
    part, values = canvas.part(start, round(log_uniform(random, 20, 100))), canvas.metric.values
    if np.mean(np.diff(values) == 0) < 0.02:
        canvas.add(part, values[start] - values[part], 1, plain=True)
        values[part] = values[start]


def plant(random: Generator, metric: Metric, step: int, faults: list[int], blips: list[int]) -> list[Disturbance]:
    """Try a fault and a blip at each of their starts."""
    canvas, kinds, free = Canvas(random, metric, step), list(FAULTS), 0
    by_chance, usual = canvas.chance_peaks(), random.choice(len(FAULTS), p=list(FAULTS.values()))
    for start in sorted({*faults, *blips}):
        if start >= free:
            again = chance(random, USUAL_SHARE) and kinds[usual] in (excursion, outage, tremor)
            fault = kinds[usual if again else random.choice(len(FAULTS), p=list(FAULTS.values()))]
            (fault if start in faults else blip)(random, canvas, start)
            free = canvas.planted[-1].part.stop + 12 if canvas.planted else 0
    return canvas.planted + by_chance


def _longest(canvas: Canvas) -> float:
    return float(np.clip(12 * HOUR / canvas.step, 4 if canvas.step > HOUR else 24, 200))


FAULTS: dict[Callable[[Generator, Canvas, int], None], float] = {
    excursion: 0.66,
    outage: 0.12,
    missed_round: 0.08,
    shift: 0.07,
    tremor: 0.05,
    freeze: 0.02,
}
"""With the share of the tries that each gets."""
