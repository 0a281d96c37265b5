"""Series that differ only in their pod or instance: the model that they share, and the past that they inherit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from detectors.core.durations import HOUR, WEEK
from detectors.core.names import family_model_name
from detectors.core.points import NEVER, Declared, Series
from detectors.core.records import StoredArray
from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Status
from detectors.model import Model
from detectors.stages.preprocess.counters import Type, is_counter
from detectors.state.schema import LEARNED
from training.analysis.siblings import Lineage, Sibling, trace_lineage
from training.fitting import scored_values, type_of
from training.replay import replay

GROWN = 2 * WEEK  # of its own history, from which a series needs none of its predecessors'
GONE_TIME, GONE_PAUSES = HOUR, 3  # before its family's last point, and times its longest pause: then it has stopped
MOST_TRACED, LEAST_TRACED = 2_000_000, 10  # points, and series
STEADY_BANDS = 0.25  # of the band's width: a level that stays within this is one that a new series can be held to
_RESET = "timelines", "baseline_states"


class Extent(NamedTuple):
    start: int
    points: int


@dataclass(frozen=True)
class Family:
    name: str
    lineage: Lineage
    kind: int  # a `Type`
    declared: Declared
    newest: int  # when the last of its series began

    @property
    def history(self) -> Series:
        history = self.lineage.history(self.name, self._is_cumulative)
        return Series(history.name, history.times, history.values, declared=self.declared)

    @property
    def _is_cumulative(self) -> bool:
        return is_counter(self.kind) or self.kind == Type.RISING

    def is_young(self, series: Series) -> bool:
        own, whole = (int(times[-1] - times[0]) if len(times) else 0 for times in (series.times, self.lineage.times))
        return own < min(GROWN, whole / 2)

    def outlived_for(self, series: Series) -> int:
        """The milliseconds since its last point, if it has been replaced. It is 0 for one that may come back."""
        quiet, pause = int(self.lineage.times[-1] - series.times[-1]), int(np.diff(series.times).max(initial=0))
        replaced = self.newest > max(series.times[0], series.times[-1] - GONE_TIME)
        return quiet if replaced and quiet > max(GONE_TIME, GONE_PAUSES * pause) else 0

    def with_past(self, series: Series) -> Series:
        """A young series after its predecessors, at its own level. One that is unlike them stays as it is."""
        if not self.is_young(series) or (offset := self.lineage.offset_of(_sibling(series, self.kind))) is None:
            return series
        past = self.lineage.history(series.name, self._is_cumulative, offset, int(series.times[0]))

        def padded(flags: np.ndarray | None) -> np.ndarray | None:
            return None if flags is None else np.append(np.zeros(len(past), bool), flags)

        # The first point in any case, as a counter's rate cannot be taken across the seam.
        own = series.muting(series.times <= series.times[0] + self.lineage.start_up)
        # Or a series that only rises would be seen to fall.
        values = past.values + (series.values[0] - past.values[-1:]) if self.kind == Type.RISING else past.values
        columns = np.append(past.times, series.times), np.append(values, series.values)
        return Series(series.name, *columns, padded(series.labels), series.declared, padded(own.muted))


def by_family(names: Iterable[str]) -> Iterable[list[str]]:
    """A series that has no siblings is alone in its list."""
    families = defaultdict(list)
    for name in names:
        families[family_model_name(name) or name].append(name)
    return families.values()


def find_family(extents: Mapping[str, Extent], read: Callable[[str], Series], rules: Rules) -> Family | None:
    """None unless the series behave alike. Of a large family, only a sample over its generations is read."""
    if len(extents) < 2:
        return None
    names = sorted(extents, key=lambda name: (extents[name].start, name))
    stride = -(-sum(each.points for each in extents.values()) // MOST_TRACED)
    sample = list(map(read, names[:: min(stride, max(len(names) // LEAST_TRACED, 1))]))
    longest = max(sample, key=len)
    kind = type_of(longest, rules.policy(longest.name))
    if not (lineage := trace_lineage([_sibling(each, kind) for each in sample])):
        return None
    return Family(family_model_name(longest.name) or "", lineage, kind, longest.declared, extents[names[-1]].start)


def _sibling(series: Series, kind: int) -> Sibling:
    return Sibling(series.name, *scored_values(series, kind))


def for_heirs(model: Model, history: Series, policy: Policy, same_level: bool, start_up: int) -> Model:
    """A new series has no last value. It finds its own level, unless all have been at one that stood still."""
    verdicts = replay(history, model, policy, in_sample=True, explain=True)
    scored = verdicts[verdicts.status == Status.SCORED][len(verdicts) // 4 :]
    assert scored.trend is not None
    level = scored.trend - model.baseline.slope * model.baseline.unit * (scored.times - model.baseline.origin)
    steady = len(scored) and np.ptp(level) <= STEADY_BANDS * np.median(scored.upper - scored.lower)
    timelines, baselines = (model.warm_state[name].load(LEARNED[name], name).copy() for name in _RESET)
    timelines["last_time"] = timelines["before_jump"] = NEVER
    timelines["start_up"] = start_up
    baselines["levels"]["settled"] *= bool(same_level and steady)
    reset = dict(zip(_RESET, map(StoredArray.of, (timelines, baselines)), strict=True))
    return replace(model, warm_state=model.warm_state | reset)
