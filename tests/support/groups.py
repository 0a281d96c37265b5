"""Small fleets of plain series, for tests of groups and problems. Their series share one trained model."""

import numpy as np

from detectors.core.names import series_name
from detectors.core.points import Points
from detectors.core.rules import Rules
from tests.support import fleet
from tests.support.fleet import START, STEP
from tests.support.problems import PAGING, problems_in
from training.groups.fitting import fit_groups, history_evidence

HISTORY = 600  # steps


class Plain:
    """`values[step, series]` is the live part. Every series follows the same daily wave, with noise of 1."""

    def __init__(self, names, steps=100, seed=0):
        self.names, self.seed = names, seed
        self.times, self.values = fleet.wave(range(steps), len(names), seed)

    def where(self, *parts):
        return [number for number, name in enumerate(self.names) if all(part in name for part in parts)]

    def points(self):
        steps, series = np.nonzero(np.isfinite(self.values))
        points = Points(self.names, series.astype(np.int32), self.times[steps, series], self.values[steps, series])
        return points[np.argsort(points.times, kind="stable")]

    def history(self):
        times, values = fleet.wave(range(-HISTORY, 0), len(self.names), self.seed + 1)
        series = np.tile(np.arange(len(self.names), dtype=np.int32), HISTORY)
        return Points(self.names, series, times.ravel(), values.ravel())

    def models(self, rules, without=()):
        own = [series for series in self.history().by_series() if series.name not in without]
        evidence = {each.name: history_evidence(each, fleet.model(each.name), rules.policy(each.name)) for each in own}
        return [*map(fleet.model, evidence), *fit_groups(evidence, rules, PAGING)]

    def problems(self, *rules, paging=PAGING, untrained=(), answers=()):
        return problems_in(self.points(), self.models(Rules(rules), untrained), Rules(rules), paging, answers)


def pods(services, per_service, metrics=("latency", "cpu", "errors", "queue", "memory")):
    return [
        series_name(metric, {"service": service, "pod": f"{service}-{number}", "env": "prod"})
        for service in services
        for number in range(per_service)
        for metric in metrics
    ]


def at(step):
    return START + step * STEP
