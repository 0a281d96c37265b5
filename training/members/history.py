"""What a member is fitted on."""

from dataclasses import dataclass

import numpy as np

from detectors.core.points import Flags, Times, Values
from detectors.core.records import Records
from detectors.members import View
from detectors.model import Baseline
from detectors.stages.views import spread_of

FARTHEST = 100  # spreads. Values are clipped here, as after a long flatline the spread is almost zero
SEED = 0  # every fit is repeatable


@dataclass(frozen=True)
class History:
    """A series' past as the engine saw it, a row per point."""

    times: Times
    step: int
    baseline: Baseline
    expected: Records
    views: Values
    normal: Flags  # not part of an incident

    def standardised(self, views: tuple[View, View]) -> Values:
        """Two views of the normal points, divided by the running spread as they are for a table."""
        spreads = np.column_stack([self.spread(view) for view in views])
        usable = self.normal & spreads.all(axis=1)
        return np.clip(self.views[:, views][usable] / spreads[usable], -FARTHEST, FARTHEST)

    def spread(self, view: View) -> Values:
        return np.broadcast_to(spread_of(view, self.expected.view(np.recarray)), len(self.times))


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.random.default_rng(SEED).permutation(len(rows))[:most]]
