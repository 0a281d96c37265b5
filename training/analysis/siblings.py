"""Whether the series of a family behave alike, and one history that runs through its generations."""

from dataclasses import dataclass, replace

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.points import Series, Times, Values
from training.analysis.outliers import without_wild
from training.analysis.resample import infer_step

MOST_ALIKE = 0.8  # share of the siblings that must be
NOISE_RATIO = 3.0  # by which a sibling's noise may differ from the usual one
OWN_NOISES, OWN_SHARE = 3.0, 0.5  # how far it may stray from the others: in noises, or as a share of its own swings
SAME_LEVEL = 1.5  # noises


@dataclass(frozen=True)
class Sibling:
    """The values that the engine scores, which for a counter are its rates."""

    name: str
    times: Times
    values: Values
    offset: float = 0.0  # from the mean of those that ran beside it


@dataclass(frozen=True)
class Lineage:
    siblings: list[Sibling]  # those that are alike
    times: Times
    values: Values  # of one sibling after another, each less its offset
    same_level: bool

    def history(self, name: str, cumulative: bool, offset: float = 0.0, before: int | None = None) -> Series:
        """As a series of this name would have sent it."""
        end = len(self.times) if before is None else np.searchsorted(self.times, before)
        times, values = self.times[:end], self.values[:end] + offset
        if cumulative:
            values = np.cumsum(np.maximum(values, 0) * np.diff(times, prepend=times[:1]) / SECOND)
        return Series(name, times, values)


def trace_lineage(siblings: list[Sibling]) -> Lineage | None:
    """None unless there are several, and nearly all are alike."""
    if len(siblings) < 2:
        return None
    step = int(np.median([infer_step(each.times) for each in siblings]))
    tame = [without_wild(each.values) for each in siblings]
    cells = np.unique(np.concatenate([each.times // step for each in siblings]), return_inverse=True)[1]
    means = np.bincount(cells, np.concatenate(tame)) / np.bincount(cells)
    beside = np.split(means[cells], np.cumsum([len(each) for each in tame])[:-1])
    noises = [float(np.abs(np.diff(each)).mean()) for each in tame]
    noise, alike = float(np.median(noises)), []
    for sibling, values, others, own_noise in zip(siblings, tame, beside, noises, strict=True):
        offset = float(np.median(values - others))
        allowed = max(OWN_NOISES * noise, OWN_SHARE * float(np.abs(values - np.median(values)).mean()))
        strays = np.abs(values - others - offset).mean() > allowed + 1e-9 * abs(others[0])
        if not strays and noise / NOISE_RATIO <= own_noise <= noise * NOISE_RATIO:
            alike.append(replace(sibling, offset=offset))
    if len(alike) < max(2, MOST_ALIKE * len(siblings)):
        return None
    same_level = max(abs(each.offset) for each in alike) <= SAME_LEVEL * noise
    return Lineage(alike, *_chain(alike), same_level)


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
            parts.append((longest.times[new], longest.values[new] - longest.offset))
            reached = longest.times[-1]
    times, values = map(np.concatenate, zip(*parts, strict=True))
    return times, values
