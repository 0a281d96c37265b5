"""A backtest taken apart by series and by member, for the evaluation and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from detectors.answers.given import Answer
from detectors.core.points import Declared, Flags, Series
from detectors.core.rules import Policy
from detectors.core.verdicts import Verdicts
from detectors.model import Model
from training.evaluation.backtest import Backtest
from training.replay import replay


@dataclass(frozen=True)
class Breakdown:
    """What a backtest said about one series."""

    series: Series
    verdicts: Verdicts
    model: Model | None
    policy: Policy
    in_sample: bool
    answers: Sequence[Answer] = ()

    def explained(self) -> Verdicts:
        """The same verdicts with each member's score, the trend and the season, which a backtest does not keep."""
        return replay(self.series, self.model, self.policy, self.in_sample, explain=True, answers=self.answers)


def break_down(backtest: Backtest) -> Iterator[Breakdown]:
    for name, own in backtest.points.places().items():
        series, model = backtest.points[own].as_series(name), backtest.models.get(name)
        series, policy = (
            replace(series, declared=backtest.declared.get(name, Declared.NOTHING)),
            backtest.rules.policy(name),
        )
        yield Breakdown(series, backtest.verdicts[own], model, policy, backtest.in_sample, backtest.answers)


def runs(flags: Flags) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of set flags starts, and where it has just ended."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
