"""Dividing a history into the tasks of a training job: one for each series, and one for each family."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from detectors.core.points import Declared, DeclaredTypes, Points, Series
from detectors.core.rules import Policy, Rules
from detectors.model import Model
from training.job.families import Extent, Family, by_family, find_family
from training.job.hindsight import Hindsight, Spans, without_reported


@dataclass(frozen=True)
class Task:
    series: Series
    policy: Policy
    current: Model | None
    spans: Spans = field(default_factory=Spans)
    inherited: int = 0  # of the series' points, which are its predecessors'
    same_level: bool | None = None  # only for a family: whether its series are at one level
    start_up: int = 0  # and how long a new one takes to settle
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

    def read_calm(name: str) -> Series:
        return without_reported(read(name), hindsight.spans(name), None, Policy())

    def is_muted(series: Series, after: int) -> bool:
        muted = mark(Series(series.name, series.times[-1:] + after, series.values[-1:])).muted
        return muted is not None and bool(muted[0])

    def task_of(series: Series, family: Family | None) -> Task:
        name, policy = series.name, rules.policy(series.name)
        stopped_for = family.outlived_for(series) if family and expiry and len(series) else 0
        if (
            family
            and expiry
            and stopped_for
            and (family.is_young(series) or stopped_for > expiry)
            and not is_muted(series, stopped_for)
        ):
            return Task(series[:0], policy, None, stopped_for=stopped_for)
        whole = family.with_past(series) if family else series
        return Task(whole, policy, current(name), hindsight.spans(name), len(whole) - len(series))

    for names in by_family(places):
        extents = {name: Extent(int(history.times[places[name]].min()), len(places[name])) for name in names}
        if family := find_family(extents, read_calm, rules):
            policy, lineage = rules.policy(max(names, key=extents.__getitem__)), family.lineage
            yield Task(
                family.history, policy, current(family.name), same_level=lineage.same_level, start_up=lineage.start_up
            )
        yield from (task_of(read(name), family) for name in names)
