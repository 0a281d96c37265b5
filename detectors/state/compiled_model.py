"""A model, or a policy's online members, as the bytes of a row in each of the state's arrays.

A seating is made when a model arrives, and its numbers go into the pool at once. So a model that waits for its turn
takes little memory, and any number of them take their turn in one copy per array.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from detectors.core.calendars import Clock
from detectors.core.durations import parse_duration
from detectors.core.points import NEVER
from detectors.core.rules import Policy
from detectors.jit import record
from detectors.members import BAND, CHANGES, MEANS, Kernel, Member, online_members
from detectors.model import MAX_SEASONS, Baseline, Model, unpack
from detectors.neural import load_networks
from detectors.stages.baseline.seasonality import BASELINE
from detectors.stages.decision.stage import PARAMS, STRONGEST, Vote
from detectors.stages.preprocess.stage import TIMELINE, Type
from detectors.stages.scoring.stage import SLOT
from detectors.state.parameter_pool import ParameterPool

if TYPE_CHECKING:
    from detectors.neural.network import Network

SOURCE = record(start="i8", size="i8", version="i4", ensemble="i4", calendar="i4", trained="?")
"""Where a row's members come from. `start` and `size` are those of its extent of the pool."""
_NUMBER_BYTES = 4


@dataclass(frozen=True, slots=True)
class CompiledModel:
    rows: dict[str, bytes]  # by array. What is missing or short is zero
    slots: int
    version: int | None  # None with no model
    after: int  # it may judge the points after this time
    extent: tuple[int, int]  # of the pool
    reads_windows: bool
    networks: "dict[int, Network]"  # by slot


class Numbering(dict[Any, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Any) -> int:
        self[key] = len(self)
        return self[key]


class SharedTables:
    """What rows refer to by number."""

    def __init__(self) -> None:
        self.pool = ParameterPool()
        self.ensembles = Numbering()
        self.calendars = Numbering({("UTC", None): 0})  # a zone, and the calendar clock that a season needs

    def compile(self, model: Model | None, policy: Policy) -> CompiledModel:
        baseline, version, after = (model.baseline, model.version, model.end) if model else (Baseline(), None, NEVER)
        voters = model.members if model else online_members(policy.members)
        parts = [*(season.profile for season in baseline.seasons), *(member.numbers for member in voters)]
        extent = self.pool.store(b"".join(parts))
        starts = list(accumulate((len(part) // _NUMBER_BYTES for part in parts), initial=extent[0]))
        calendar = next((season.clock for season in baseline.seasons if season.clock > Clock.WALL), None)
        numbers = self.ensembles[tuple(member.name for member in voters)], self.calendars[baseline.timezone, calendar]
        rows = {
            "sources": _row(SOURCE, *extent, version or 0, *numbers, model is not None),
            "baselines": _baseline(baseline, after, starts),
            "params": _params(policy, model.threshold, model.patience, True) if model else _params(policy),
            "counts": bytes([len(voters)]),
            "slots": _slots(voters, starts[len(baseline.seasons) :]),
            **((model and model.warm_state) or {"timelines": _new_timeline(model, policy)}),
        }
        windows = any(member.kernel >= Kernel.ROBUST_Z for member in voters)
        return CompiledModel(rows, len(voters) + 1, version, after, extent, windows, load_networks(voters))


def _row(kind: np.dtype[np.void], *fields: object) -> bytes:
    return np.array(fields, kind).tobytes()


def _baseline(baseline: Baseline, fitted_until: int, starts: list[int]) -> bytes:
    seasons, profiles = baseline.seasons, [unpack(season.profile) for season in baseline.seasons]
    unused = [0] * (MAX_SEASONS - len(seasons))
    return _row(
        BASELINE,
        baseline.centre,
        baseline.unit,
        baseline.origin,
        baseline.slope,
        baseline.holdout_ratio,
        baseline.extreme,
        fitted_until,
        sum(float(np.square(profile).mean()) for profile in profiles),
        [season.period for season in seasons] + unused,
        starts[: len(seasons)] + unused,
        [len(profile) for profile in profiles] + unused,
        [season.clock for season in seasons] + unused,
        len(seasons),
    )


def _slots(voters: tuple[Member, ...], starts: list[int]) -> bytes:
    """Weights count relative to the heaviest few, so that any choice of members votes on the same scale."""
    heaviest = sorted(member.weight for member in voters if member.kernel != Kernel.CHECK)[-STRONGEST:]
    usual = sum(heaviest) / len(heaviest) if any(heaviest) else 1.0
    slots = []
    for start, member in zip(starts, (*voters, BAND), strict=True):
        first, second = member.views[0], member.views[-1]
        slots.append((start, member.weight / usual, member.kernel, first, second, first in MEANS, first in CHANGES))
    return np.array(slots, SLOT).tobytes()


@lru_cache
def _params(policy: Policy, threshold: float = 1.0, patience: float = 1.0, trained: bool = False) -> bytes:
    return _row(
        PARAMS,
        parse_duration(policy.false_alert_every),
        threshold,
        patience,
        policy.share,
        policy.min_absolute,
        policy.min_relative,
        Vote[policy.vote.upper()],
        trained,
        policy.direction != "down",
        policy.direction != "up",
    )


def _new_timeline(model: Model | None, policy: Policy) -> bytes:
    """For a series that starts cold."""
    declared = {"gauge": Type.GAUGE, "counter": Type.COUNTER}.get(policy.type)
    line = np.zeros((), TIMELINE)
    line["last_time"] = line["before_jump"] = NEVER
    line["type"] = declared or (Type.LIKELY_COUNTER if model and model.counter else Type.UNDECIDED)
    line["pinned"], line["step"] = bool(declared or model), model.step if model else 0
    return line.tobytes()
