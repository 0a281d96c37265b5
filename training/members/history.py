"""What a member is fitted on."""

from dataclasses import dataclass

import numpy as np

from detectors.compiled import Records
from detectors.members import View
from detectors.model import Baseline
from detectors.points import Flags, Times, Values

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
        spread = self.expected["anchor_spread" if views[0] <= View.VALUE_MEAN else "spread"]
        usable = self.normal & (spread > 0)
        return self.views[usable][:, views] / spread[usable, None]


def sample(rows: Values, most: int) -> Values:
    return rows[np.random.default_rng(SEED).permutation(len(rows))[:most]]
