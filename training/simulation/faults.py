"""Planting faults in a simulated metric.

People report what stands out on a chart. So a fault is sized against what the series does by itself over a
stretch of that length, and one that would not stand out is not planted.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter, uniform_filter1d

from detectors.core.durations import DAY, HOUR
from detectors.core.points import Flags, Values
from training.simulation.draws import chance, log_uniform, pulse
from training.simulation.metrics import Metric

VISIBLE = 1.2  # times the observer's bar: the least that a fault measures
LARGE = 5.0  # and the most, but for the odd huge one
EXTREME_RANK = 1 / 1000  # share of the points that lie beyond a series' extremes
LEAST_RANK = 2  # and their least number
NOISE_RANK, NOISE_BAR = 0.9, 3.0  # a quantile of the errors, and the multiple of it that no light-tailed noise reaches
MOST_LABELLED = 0.006  # share of the points: what happens more often is nobody's anomaly
LONGEST_MEAN = 16  # points: a longer fault stands out no better
SURROUNDINGS = 8  # times a fault's length: it is seen against the points this near
SHIFT_POINTS = 30  # of a lasting shift are labelled
USUAL_FAULT_SHARE = 0.5  # of a series' faults are of the kind that it is prone to


class Canvas:
    """A metric, its labels so far, and what it did before any fault was planted.

    Observers differ. One reports only what the series has never done, and another whatever stands out of its noise.
    """

    def __init__(self, random: Generator, metric: Metric, step: int) -> None:
        self.metric, self.step, self.labels = metric, step, np.zeros(len(metric.values), bool)
        self.positive = bool(metric.values.min() >= 0)
        self.upward, self.size = random.choice([0.95, 0.6, 0.2], p=[0.5, 0.35, 0.15]), log_uniform(random, 1, LARGE)
        self._strictness = random.uniform(0, 1)
        self._least = log_uniform(random, 0.02, 0.2) * float(np.ptp(np.quantile(metric.usual, [0.02, 0.98])))
        self._errors = (metric.values - metric.usual) / metric.scale
        self._bars: dict[tuple[int, int], float] = {}

    def visible(self, part: slice, sign: int) -> float:
        """The size from which a change of these points stands out."""
        length = 1 << int(part.stop - part.start - 1).bit_length()
        if (length, sign) not in self._bars:
            self._bars[length, sign] = self._bar(length, sign)
        scale = self.metric.scale[part].max()
        own = self._bars[length, sign] * np.sqrt(scale * max(scale, self.metric.scale.mean()))
        return VISIBLE * max(own, 2.0 * self.metric.whole) + self._least

    def chance_peaks(self) -> Flags:
        """Nobody can tell a rare peak of the noise from a fault of its size."""
        errors, peaks = self._sudden(1), np.zeros(len(self.labels), bool)
        for sign in 1, -1:
            for at in np.argsort(-sign * errors)[: LEAST_RANK + int(MOST_LABELLED * len(errors))]:
                peaks[at] |= sign * errors[at] * self.metric.scale[at] > self.visible(slice(at, at + 1), sign)
        return peaks

    def _sudden(self, length: int) -> Values:
        """The errors, less what moves too slowly to hide a fault of this length."""
        return self._errors - median_filter(self._errors, min(SURROUNDINGS * (length + 2) + 1, len(self._errors)))

    def _bar(self, length: int, sign: int) -> float:
        errors = self._sudden(length)
        means = uniform_filter1d(errors, min(LONGEST_MEAN, (length + 2) // 3))
        ranks = 1 - np.array([max(EXTREME_RANK, LEAST_RANK / len(means)), MOST_LABELLED])
        extreme, common = np.maximum(np.quantile(sign * means, ranks), 0) + 0.3 * np.quantile(np.abs(errors), 0.98)
        plain = max(common, NOISE_BAR * np.quantile(np.abs(means), NOISE_RANK))
        return float(max(extreme, plain) ** self._strictness * plain ** (1 - self._strictness))

    def add(self, part: slice, change: Values, sign: int) -> bool:
        """Label and make a change, unless too little of it is left above zero."""
        before = self.metric.values[part]
        after = np.maximum(before + change, 0) if self.positive else before + change
        if np.max(sign * (after - self.metric.usual[part])) < 0.9 * self.visible(part, sign) or np.all(after == before):
            return False
        self.metric.values[part], self.labels[part] = after, True
        return True


def excursion(random: Generator, canvas: Canvas, start: int) -> None:
    """A spike, a dip, or a longer pulse of any shape."""
    length = 1 if chance(random, 0.3) else round(log_uniform(random, 2, _longest(canvas) if chance(random, 0.4) else 12))
    part, sign = _part(canvas, start, length), 1 if chance(random, canvas.upward) else -1
    shape = pulse(random, part.stop - part.start)
    canvas.add(part, sign * _size(random, canvas) * canvas.visible(part, sign) * shape, sign)


def outage(random: Generator, canvas: Canvas, start: int) -> None:
    """Most of the value is lost, or all of it."""
    part = _part(canvas, start, round(log_uniform(random, 1, _longest(canvas))))
    values, usual = canvas.metric.values, canvas.metric.usual[part]
    left = 0.0 if chance(random, 0.3) else log_uniform(random, 0.02, 0.6)
    # A noisy series may never come near zero, and then a small share of it is plain to see.
    if (
        left < 0.3 * np.quantile(values / np.maximum(canvas.metric.usual, 1e-9), EXTREME_RANK)
        and usual.max() > 0.3 * values.mean()
    ):
        values[part], canvas.labels[part] = values[part] * left, True
    elif canvas.positive:
        canvas.add(part, values[part] * (left - 1), -1)


def missed_round(random: Generator, canvas: Canvas, start: int) -> None:
    """The series stays where it is while it should move on, as on a morning that never starts."""
    next_day = canvas.metric.usual[start : start + max(1, DAY // canvas.step)]
    if chance(random, 0.7):  # from the end of the night
        start += int(np.flatnonzero(next_day <= next_day.min() + 0.01 * np.ptp(next_day))[-1])
    part = _part(canvas, start, max(3, round(random.uniform(3, 12) * HOUR / canvas.step)))
    usual, values = canvas.metric.usual[part], canvas.metric.values[part].copy()
    change, gaps = values * (usual[0] / np.maximum(usual, 1e-9) - 1), np.abs(usual - usual[0])
    if canvas.add(part, change, 1 if change.sum() > 0 else -1) or 0 < usual[0] < 0.2 * np.median(usual):
        canvas.metric.values[part] = values + change
        canvas.labels[part] = np.maximum.accumulate(gaps) > 0.1 * gaps.max()


def shift(random: Generator, canvas: Canvas, start: int) -> None:
    """A new level for good, by a sum or by a factor. Only its start is an anomaly."""
    part, sign, metric = _part(canvas, start, SHIFT_POINTS), 1 if chance(random, 0.6) else -1, canvas.metric
    size, level = sign * log_uniform(random, 1, 3) * canvas.visible(part, sign), metric.usual[part].mean()
    if canvas.positive and size < -0.9 * level:
        return
    if canvas.positive and level > 0 and size < 3 * level and chance(random, 0.5):
        for column in metric.values, metric.usual, metric.scale:
            column[start:] *= 1 + size / level
    else:
        metric.values[start:] += size
        metric.usual[start:] += size
    canvas.labels[part] = True


def tremor(random: Generator, canvas: Canvas, start: int) -> None:
    """The noise is several times the usual for a while."""
    part = _part(canvas, start, round(log_uniform(random, 6, 60)))
    size = max(canvas.visible(slice(start, start + 1), sign) for sign in (1, -1))
    canvas.add(part, random.uniform(0.5, 1.5) * size * random.normal(size=part.stop - part.start), 1)


def freeze(random: Generator, canvas: Canvas, start: int) -> None:
    """The last value is repeated."""
    part, values = _part(canvas, start, round(log_uniform(random, 20, 100))), canvas.metric.values
    if np.mean(np.diff(values) == 0) < 0.02:
        values[part], canvas.labels[part] = values[start], True


def plant_faults(random: Generator, metric: Metric, step: int, starts: list[int]) -> Flags:
    """Try a fault at each start, and return the labels."""
    canvas, faults = Canvas(random, metric, step), list(FAULTS)
    by_chance, usual = canvas.chance_peaks(), random.choice(len(FAULTS), p=list(FAULTS.values()))
    for start in starts:
        if not canvas.labels[max(0, start - 12) :].any():
            again = chance(random, USUAL_FAULT_SHARE) and faults[usual] in (excursion, outage, tremor)
            faults[usual if again else random.choice(len(FAULTS), p=list(FAULTS.values()))](random, canvas, start)
    return canvas.labels | by_chance


def _size(random: Generator, canvas: Canvas) -> float:
    if chance(random, 0.07):
        return log_uniform(random, LARGE, 300)
    return max(1.0, canvas.size * random.lognormal(0, 0.5))


def _longest(canvas: Canvas) -> float:
    return float(np.clip(12 * HOUR / canvas.step, 4 if canvas.step > HOUR else 24, 200))


def _part(canvas: Canvas, start: int, length: int) -> slice:
    return slice(start, min(start + length, len(canvas.labels)))


FAULTS: dict[Callable[[Generator, Canvas, int], None], float] = {
    excursion: 0.68,
    outage: 0.12,
    missed_round: 0.07,
    shift: 0.06,
    tremor: 0.05,
    freeze: 0.02,
}
"""With the share of the tries that each gets."""
