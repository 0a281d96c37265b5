"""Series that differ only in their pod or instance: the model that they share, and the past that they inherit."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from detectors.core.durations import HOUR, WEEK
from detectors.core.names import family_model_name
from detectors.core.points import NEVER, Declared, Series
from detectors.core.records import StoredArray
from detectors.core.rules import Policy
from detectors.core.verdicts import Status
from detectors.model import Model
from detectors.stages.calibration.stage import LEAST_HISTORY
from detectors.stages.preprocess.counters import Type, is_counter
from detectors.state.schema import LEARNED
from training.analysis.siblings import Lineage, Sibling, trace_lineage
from training.fitting import scored_values, type_of
from training.replay import replay

GROWN = 2 * WEEK  # of its own history, from which a series needs none of its predecessors'
GONE_STEPS, GONE_TIME = 10, HOUR  # before its family's last point, from which a series has stopped
STEADY_BANDS = 0.25  # of the band's width: a level that stays within this is one that a new series can be held to
_RESET = "timelines", "baseline_states"


@dataclass(frozen=True)
class Family:
    name: str
    lineage: Lineage
    kind: int  # a `Type`
    declared: Declared
    offsets: dict[str, float]  # of the series that are alike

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

    def stopped_for(self, series: Series) -> int:
        """The milliseconds since its last point, or 0 if it may still be running."""
        times = self.lineage.times
        quiet = int(times[-1] - series.times[-1])
        return quiet if quiet > max(GONE_TIME, GONE_STEPS * (times[-1] - times[0]) / len(times)) else 0

    def with_past(self, series: Series) -> Series:
        """A young series after its predecessors, at its own level. One that is unlike them stays as it is."""
        if series.name not in self.offsets or not self.is_young(series):
            return series
        past = self.lineage.history(series.name, self._is_cumulative, self.offsets[series.name], int(series.times[0]))

        def padded(flags: np.ndarray | None) -> np.ndarray | None:
            return None if flags is None else np.append(np.zeros(len(past), bool), flags)

        own = series.muting(np.arange(len(series)) == 0)  # a counter's rate cannot be taken across the seam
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


def find_family(members: list[Series], policy_of: Callable[[str], Policy]) -> Family | None:
    """None unless they behave alike."""
    if len(members) < 2:
        return None
    longest = max(members, key=len)
    kind = type_of(longest, policy_of(longest.name))
    siblings = (Sibling(each.name, *scored_values(each, kind)) for each in members)
    lineage = trace_lineage([each for each in siblings if len(each.times) >= LEAST_HISTORY])
    if not lineage:
        return None
    offsets = {each.name: each.offset for each in lineage.siblings}
    return Family(family_model_name(longest.name) or "", lineage, kind, longest.declared, offsets)


def for_heirs(model: Model, history: Series, policy: Policy, same_level: bool) -> Model:
    """A new series has no last value. It finds its own level, unless all have been at one that stood still."""
    verdicts = replay(history, model, policy, in_sample=True, explain=True)
    scored = verdicts[verdicts.status == Status.SCORED][len(verdicts) // 4 :]
    assert scored.trend is not None
    level = scored.trend - model.baseline.slope * model.baseline.unit * (scored.times - model.baseline.origin)
    steady = len(scored) and np.ptp(level) <= STEADY_BANDS * np.median(scored.upper - scored.lower)
    timelines, baselines = (model.warm_state[name].load(LEARNED[name], name).copy() for name in _RESET)
    timelines["last_time"] = timelines["before_jump"] = NEVER
    baselines["levels"]["settled"] *= bool(same_level and steady)
    reset = dict(zip(_RESET, map(StoredArray.of, (timelines, baselines)), strict=True))
    return replace(model, warm_state=model.warm_state | reset)
