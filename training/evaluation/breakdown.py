"""A backtest taken apart by series and by member, for the evaluation and the report."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from detectors.core.points import Flags, Series
from detectors.core.rules import Policy
from detectors.core.verdicts import Verdicts
from detectors.model import Model
from training.evaluation.backtest import Backtest
from training.evaluation.replay import Replay, replay


@dataclass(frozen=True)
class Breakdown:
    """What a backtest said about one series."""

    series: Series
    verdicts: Verdicts
    model: Model | None
    policy: Policy
    in_sample: bool

    def replay(self) -> Replay:
        """A backtest keeps only the verdicts. What led to them is worked out again when it is wanted."""
        return replay(self.series, self.model, self.policy, self.in_sample)

    def votes(self) -> dict[str, Flags]:
        """Where each member said yes."""
        verdicts, votes = self.verdicts, dict[str, Flags]()
        for ensemble in np.unique(verdicts.ensemble).tolist():
            bits = np.where(verdicts.ensemble == ensemble, verdicts.votes, 0)
            for slot, name in enumerate(verdicts.ensembles[ensemble]):
                votes[name] = (bits >> slot & 1).astype(bool) | votes.get(name, False)
        return votes


def break_down(backtest: Backtest) -> Iterator[Breakdown]:
    for name, own in backtest.points.places().items():
        series, model = backtest.points[own].as_series(name), backtest.models.get(name)
        yield Breakdown(series, backtest.verdicts[own], model, backtest.rules.policy(name), backtest.in_sample)


def runs(flags: Flags) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of set flags starts, and where it has just ended."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
