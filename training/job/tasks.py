"""Dividing a history into the tasks of a training job: one for each series, and one for each family."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from detectors.core.points import Declared, DeclaredTypes, Points, Series
from detectors.core.rules import Policy, Rules
from detectors.model import Model
from training.job.families import Family, by_family, find_family
from training.job.hindsight import Hindsight, Spans, without_reported


@dataclass(frozen=True)
class Task:
    series: Series
    policy: Policy
    current: Model | None
    spans: Spans = field(default_factory=Spans)
    inherited: int = 0  # of the series' points, which are its predecessors'
    same_level: bool | None = None  # only for a family: whether its series are at one level
    stopped_for: int = 0  # milliseconds, for a series that is gone and needs no model


def plan(
    history: Points,
    rules: Rules,
    declared: DeclaredTypes,
    current: Callable[[str], Model | None],
    hindsight: Hindsight,
    expiry: int | None,
) -> Iterator[Task]:
    """With `expiry`, series that their siblings have outlived are not fitted."""
    places, mark = history.places(), hindsight.marker(history.names)

    def read(name: str) -> Series:
        series = replace(history.series_at(name, places[name]), declared=declared.get(name, Declared.NOTHING))
        # Sources differ in whether they give missing values or drop them, and the model must not.
        return mark(series[np.isfinite(series.values)])

    def task_of(series: Series, family: Family | None) -> Task:
        name, policy = series.name, rules.policy(series.name)
        stopped_for = family.stopped_for(series) if family and expiry and len(series) else 0
        if family and expiry and stopped_for and (family.is_young(series) or stopped_for > expiry):
            return Task(series[:0], policy, None, stopped_for=stopped_for)
        whole = family.with_past(series) if family else series
        return Task(whole, policy, current(name), hindsight.spans(name), len(whole) - len(series))

    for names in by_family(places):
        members = list(map(read, names))
        calm = [without_reported(each, hindsight.spans(each.name), None, Policy()) for each in members if names[1:]]
        if family := find_family(calm, rules.policy):
            youngest = max(family.lineage.siblings, key=lambda each: each.times[-1])
            same_level = family.lineage.same_level
            yield Task(family.history, rules.policy(youngest.name), current(family.name), same_level=same_level)
        yield from (task_of(series, family) for series in members)
