"""Generated series, and a way to train on the start of one and judge the rest."""

from dataclasses import dataclass

import numpy as np

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import Series
from detectors.core.rules import Rule, Rules
from detectors.core.verdicts import Change, Kind, Verdicts
from detectors.engine import Engine
from training.fitting import fit

MONDAY = 1_767_571_200_000  # 2026-01-05
STEP = 5 * MINUTE
PER_DAY = DAY // STEP


def days(count, step=STEP, start=MONDAY):
    return start + np.arange(int(count * DAY // step)) * step


def daily(times):
    """From -1 at midnight to 1 at noon."""
    return -np.cos(2 * np.pi * times / DAY)


def traffic(times, random, noise=2.0):
    return 100 + 40 * daily(times) + random.normal(0, noise, len(times))


@dataclass
class Outcome:
    verdicts: Verdicts
    first: int
    model: object

    def where(self, flags):
        """Positions in the whole series."""
        return (np.flatnonzero(flags) + self.first).tolist()

    @property
    def opened(self):
        return self.where(self.verdicts.change == Change.OPENED)

    @property
    def resolved(self):
        return self.where(self.verdicts.change == Change.RESOLVED)

    @property
    def alerts(self):
        return self.where(self.verdicts.alert)

    @property
    def anomalies(self):
        return self.where(self.verdicts.anomaly)

    @property
    def kinds(self):
        return [Kind(kind) for kind in self.verdicts.kind[self.verdicts.alert]]


def judge(times, values, history, **rule):
    """Train on the first `history` points, if any, and run the engine over the rest."""
    rules = Rules([Rule(**rule)])
    engine, values = Engine(rules), np.asarray(values, float)
    model = fit(Series("s", times[:history], values[:history]), rules.policy("s")) if history else None
    if model:
        engine.install(model)
    rows = engine.rows(["s"]).repeat(len(times) - history)
    verdicts = engine.process(rows, times[history:], values[history:])
    assert np.isfinite(verdicts.score).all()
    return Outcome(verdicts, history, model)
