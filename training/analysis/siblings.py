"""Whether the series of a family behave alike, and one history that runs through its generations."""

from dataclasses import dataclass

import numpy as np

from detectors.core.durations import HOUR, MINUTE, SECOND
from detectors.core.points import Series, Times, Values
from training.analysis.outliers import without_wild
from training.analysis.resample import infer_step

MOST_ALIKE = 0.8  # share of the siblings that must be
NOISE_RATIO = 3.0  # by which a sibling's noise may differ from the usual one
OWN_NOISES, OWN_SHARE = 3.0, 0.5  # how far it may stray from the others: in noises, or as a share of its own swings
SAME_LEVEL = 1.5  # noises
LEAST_POINTS = 24
ONSET, START_UP_NOISES = 2 * MINUTE, 4.0  # new siblings have a start-up if they are so far off within this time
SETTLED_SHARE = 0.15  # of that: a start-up lasts twice as long as it takes to fall to this
LONGEST_START_UP = 3 * HOUR


@dataclass(frozen=True)
class Sibling:
    """The values that the engine scores, which for a counter are its rates."""

    name: str
    times: Times
    values: Values


@dataclass(frozen=True)
class Lineage:
    times: Times
    values: Values  # of one sibling after another, each less its offset from those that ran beside it
    noise: float
    same_level: bool
    start_up: int  # the time that a new sibling takes to settle

    def offset_of(self, sibling: Sibling) -> float | None:
        """None if it is unlike the others."""
        settled = _without_start(sibling, self.start_up)
        enough = len(settled.times) >= LEAST_POINTS
        return (
            _offset(settled.values, np.interp(settled.times, self.times, self.values), self.noise) if enough else None
        )

    def history(self, name: str, cumulative: bool, offset: float = 0.0, before: int | None = None) -> Series:
        """As a series of this name would have sent it."""
        end = len(self.times) if before is None else np.searchsorted(self.times, before)
        times, values = self.times[:end], self.values[:end] + offset
        if cumulative:
            values = np.cumsum(np.maximum(values, 0) * np.diff(times, prepend=times[:1]) / SECOND)
        return Series(name, times, values)


def trace_lineage(siblings: list[Sibling]) -> Lineage | None:
    """None unless there are several, and nearly all are alike."""
    if len(siblings := [each for each in siblings if len(each.times) >= LEAST_POINTS]) < 2:
        return None
    step = int(np.median([infer_step(each.times) for each in siblings]))
    noise = float(np.median([_noise(without_wild(each.values)) for each in siblings]))
    born = min(each.times[0] for each in siblings) + max(HOUR, 2 * step)
    start_up = _start_up([each for each in siblings if each.times[0] > born], siblings, step, noise)
    settled = [_without_start(each, start_up) if each.times[0] > born else each for each in siblings]
    siblings = [each for each in settled if len(each.times) >= LEAST_POINTS]
    cells, _, means = _means(siblings, step)
    beside = np.split(means[cells], np.cumsum([len(each.times) for each in siblings])[:-1])
    offsets = [_offset(each.values, others, noise) for each, others in zip(siblings, beside, strict=True)]
    alike = [(each, offset) for each, offset in zip(siblings, offsets, strict=True) if offset is not None]
    if len(alike) < max(2, MOST_ALIKE * len(siblings)):
        return None
    same_level = max(abs(offset) for _, offset in alike) <= SAME_LEVEL * noise
    chain = _chain([Sibling(each.name, each.times, each.values - offset) for each, offset in alike])
    return Lineage(*chain, noise, same_level, start_up)


def _noise(values: Values) -> float:
    return float(np.abs(np.diff(values)).mean())


def _means(siblings: list[Sibling], step: int) -> tuple[Times, Times, Values]:
    """Each point's cell of one step, and each cell's time and mean."""
    numbers, cells = np.unique(np.concatenate([each.times // step for each in siblings]), return_inverse=True)
    tame = np.concatenate([without_wild(each.values) for each in siblings])
    return cells, numbers * step, np.bincount(cells, tame) / np.bincount(cells)


def _offset(values: Values, others: Values, noise: float) -> float | None:
    values = without_wild(values)
    offset = float(np.median(values - others))
    allowed = max(OWN_NOISES * noise, OWN_SHARE * float(np.abs(values - np.median(values)).mean()))
    strays = np.abs(values - others - offset).mean() > allowed + 1e-9 * abs(others[0])
    return offset if not strays and noise / NOISE_RATIO <= _noise(values) <= noise * NOISE_RATIO else None


def _without_start(sibling: Sibling, start_up: int) -> Sibling:
    first = np.searchsorted(sibling.times, sibling.times[:1].sum() + start_up)
    return Sibling(sibling.name, sibling.times[first:], sibling.values[first:])


def _start_up(born: list[Sibling], siblings: list[Sibling], step: int, noise: float) -> int:
    """For how long new siblings are away from where the settled ones were just before. It is 0 if they start there."""
    grown = [_without_start(each, LONGEST_START_UP) for each in siblings]
    if not born or not (grown := [each for each in grown if len(each.times) >= LEAST_POINTS]):
        return 0
    _, times, means = _means(grown, step)
    ages = np.arange(0, max(LONGEST_START_UP, 2 * step), step)
    before = means[np.maximum(np.searchsorted(times, [each.times[0] for each in born]) - 1, 0)]
    courses = np.array([np.interp(each.times[0] + ages, each.times, each.values) for each in born])
    excess = np.median(courses - before[:, None], axis=0)
    first = excess[: max(2, ONSET // step)]
    peak = int(np.abs(first).argmax())
    if abs(first[peak]) <= START_UP_NOISES * noise:
        return 0
    over = np.flatnonzero(excess[peak:] / excess[peak] <= SETTLED_SHARE)
    return int(min(2 * ages[peak + over[0]] + 2 * step, LONGEST_START_UP)) if len(over) else LONGEST_START_UP


def _chain(siblings: list[Sibling]) -> tuple[Times, Values]:
    """Whenever one ends, go on with the one that lives longest of those that have begun."""
    waiting, parts, reached = sorted(siblings, key=lambda each: (-each.times[0], each.name)), [], None
    while waiting:
        begun = [waiting.pop()]
        since = max(reached or begun[0].times[0], begun[0].times[0])
        while waiting and waiting[-1].times[0] <= since:
            begun.append(waiting.pop())
        longest = max(begun, key=lambda each: each.times[-1])
        new = slice(0 if reached is None else np.searchsorted(longest.times, reached, side="right"), None)
        if len(longest.times[new]):
            parts.append((longest.times[new], longest.values[new]))
            reached = longest.times[-1]
    times, values = map(np.concatenate, zip(*parts, strict=True))
    return times, values
