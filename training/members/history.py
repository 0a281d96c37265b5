"""What a member is fitted on."""

from dataclasses import dataclass

import numpy as np

from detectors.compiled import Records
from detectors.members import View
from detectors.model import Baseline
from detectors.points import Flags, Times, Values

FARTHEST = 100  # spreads: after a long rest the spread is next to nothing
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
        spreads = np.column_stack([self._spread(view) for view in views])
        usable = self.normal & spreads.all(axis=1)
        return np.clip(self.views[usable][:, views] / spreads[usable], -FARTHEST, FARTHEST)

    def _spread(self, view: View) -> Values:
        if view == View.LOCAL_SURPRISE:
            return np.ones(len(self.times))
        return self.expected["anchor_spread" if view <= View.VALUE_MEAN else "spread"]


def sample(rows: Values, most: int) -> Values:
    return rows[np.random.default_rng(SEED).permutation(len(rows))[:most]]
