"""What /metrics shows of one shard's verdicts. No checkpoint holds it."""

import numpy as np

from detectors.core.points import Rows
from detectors.core.verdicts import Status, Verdicts
from stream_app.monitoring import metrics

MEASURES = ("value", "expected", "lower", "upper", "score")
UNCOUNTED_POINTS = 2000  # verdicts are counted in batches this large, as a pass costs as much as scoring 100


class LatestVerdicts:
    def __init__(self, of_all_series: bool) -> None:
        self._of_all_series = of_all_series
        self._latest = np.zeros((0, len(MEASURES)))
        self._uncounted: list[Verdicts] = []
        self._uncounted_points = 0

    def note(self, verdicts: Verdicts) -> None:
        self._uncounted.append(verdicts)
        self._uncounted_points += len(verdicts)
        if self._uncounted_points >= UNCOUNTED_POINTS:
            self.update()

    def update(self) -> None:
        if not self._uncounted:
            return
        verdicts = Verdicts.join(self._uncounted) if self._uncounted[1:] else self._uncounted[0]
        self._uncounted, self._uncounted_points = [], 0
        for member, votes in verdicts.vote_counts().items():
            metrics.VOTES.labels(member).inc(votes)
        shown = np.flatnonzero(verdicts.status == Status.SCORED if self._of_all_series else verdicts.kind)
        self._reserve(verdicts.rows)
        self._latest[verdicts.rows[shown]] = np.stack([getattr(verdicts, name)[shown] for name in MEASURES], axis=1)

    def of(self, row: int) -> list[float]:
        """`MEASURES` as of the last `update`, with NaN for what is not known."""
        return self._latest[row].tolist() if row < len(self._latest) else [np.nan] * len(MEASURES)

    def forget(self, rows: Rows) -> None:
        self.update()
        self._latest[rows[rows < len(self._latest)]] = np.nan

    def _reserve(self, rows: Rows) -> None:
        if (more := int(rows.max()) + 1 - len(self._latest)) > 0:
            self._latest = np.pad(self._latest, ((0, more + len(self._latest) // 4), (0, 0)), constant_values=np.nan)
