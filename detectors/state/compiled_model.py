"""A model, or a policy's online members, as the bytes of one row in each state array.

A model is compiled when it arrives, and its numbers go into the parameter pool at once. So one that waits for the end
of its training range takes little memory, and any number of series change models in one copy per array.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from detectors.core.calendars import Clock
from detectors.core.durations import parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.numbering import Numbering
from detectors.core.points import NEVER
from detectors.core.records import Records, RecordType, new_records
from detectors.core.rules import Policy
from detectors.members import (
    BAND,
    CHANGES,
    DEFAULT_ONLINE,
    DEFAULT_TRAINED,
    MEANS,
    ONLINE,
    Kernel,
    Member,
    online_members,
)
from detectors.model import MAX_SEASONS, Baseline, Model, unpack
from detectors.neural import load_networks
from detectors.stages.baseline.seasonality import BASELINE
from detectors.stages.decision.combine import STRONGEST, Vote
from detectors.stages.decision.stage import PARAMS
from detectors.stages.preprocess.counters import DECLARED, Type
from detectors.stages.scoring.stage import SLOT
from detectors.stages.scoring.windows import RING
from detectors.state.parameter_pool import ParameterPool
from detectors.state.rings import RINGS
from detectors.state.schema import LEARNED, SOURCE, shape_of
from detectors.state.validation import NUMBER_BYTES, validate

if TYPE_CHECKING:
    from detectors.neural.network import Network


@dataclass(frozen=True, slots=True)
class CompiledModel:
    rows: dict[str, bytes]  # by array
    slots: int
    version: int | None  # None with no model
    inherited: bool
    after: int  # it may judge the points after this time
    extent: tuple[int, int]  # of the pool
    ring: Records | None  # of recent residuals, if any member reads a window
    networks: "dict[int, Network]"  # by slot


class SharedTables:
    """Data shared between series: the parameter pool, the lists of members, and the time zones."""

    def __init__(self) -> None:
        self.pool = ParameterPool()
        self.ensembles: Numbering[tuple[str, ...]] = Numbering()
        # A zone, and the calendar clock that a season needs.
        self.calendars: Numbering[tuple[str, Clock | None]] = Numbering({("UTC", None): 0})
        self.holidays: Numbering[tuple[tuple[str, ...], str]] = Numbering({((), ""): 0})  # each with its zone

    def compile(self, model: Model | None, policy: Policy) -> CompiledModel:
        """Raises `OutvoteError` for a model that cannot be used, and then changes nothing."""
        baseline, version, after = (model.baseline, model.version, model.end) if model else (Baseline(), None, NEVER)
        members = model.members if model else online_members(policy.members)
        try:
            if model:
                validate(model, policy)
            learned, ring = _learned(model, policy, len(members) + 1), _ring(model, members)
            networks = load_networks(members)
        except OutvoteError as error:
            raise OutvoteError(f"the model of {model and model.series!r} cannot be used: {error}") from None

        arrays = model.arrays() if model else [baseline.holiday, *(member.numbers for member in members)]
        extent = self.pool.store(b"".join(arrays))
        starts = list(accumulate((len(array) // NUMBER_BYTES for array in arrays), initial=extent[0]))
        calendar = next((season.clock for season in baseline.seasons if season.clock > Clock.WALL), None)
        names = tuple(member.name for member in members)
        inherited = bool(model and model.family)
        holidays = self.holidays[policy.holidays, policy.timezone] if policy.holidays and baseline.knows_holidays else 0
        numbers = self.ensembles[names], self.calendars[baseline.timezone, calendar], holidays
        silence = -1 if policy.silent_after is None else policy.silent_after, model.usual_gap if model else 0
        fixed = {
            "sources": _row(SOURCE, *extent, version or 0, *numbers, *silence, model is not None, inherited),
            "baselines": _baseline(baseline, after, starts, baseline.quiet_day if holidays else 0),
            "params": _params(policy, names, *((model.threshold, model.patience, True) if model else ())),
            "slots": _slots(members, starts[len(baseline.seasons) + 1 :]),
        }
        return CompiledModel(fixed | learned, len(members) + 1, version, inherited, after, extent, ring, networks)


def _learned(model: Model | None, policy: Policy, slots: int) -> dict[str, bytes]:
    """The model's warm state in today's layout, with initial values for what it lacks."""
    warm = model.warm_state if model else {}
    rows = {
        name: warm[name].load_bytes(kind, name)
        if name in warm
        else new_records(kind, shape_of(name, 1, slots)).tobytes()
        for name, kind in LEARNED.items()
    }
    return rows if warm else rows | {"timelines": _new_timeline(model, policy)}


def _ring(model: Model | None, members: tuple[Member, ...]) -> Records | None:
    if all(member.kernel < Kernel.ROBUST_Z for member in members):
        return None
    return model.warm_state[RINGS].load(RING, RINGS) if model and RINGS in model.warm_state else new_records(RING)


def _row(kind: RecordType, *fields: object) -> bytes:
    return np.array(fields, kind).tobytes()


def _baseline(baseline: Baseline, fitted_until: int, starts: list[int], quiet_day: int) -> bytes:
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
        baseline.proportion,
        baseline.mean,
        baseline.weekday_spreads,
        [season.period for season in seasons] + unused,
        [season.phase for season in seasons] + unused,
        starts[: len(seasons)] + unused,
        [len(profile) for profile in profiles] + unused,
        [season.clock for season in seasons] + unused,
        len(seasons),
        quiet_day,
        starts[len(seasons)] if baseline.holiday else -1,
    )


def _slots(members: tuple[Member, ...], starts: list[int]) -> bytes:
    """Weights count relative to the heaviest few, so that any choice of members votes on the same scale."""
    heaviest = sorted(member.weight for member in members if member.kernel != Kernel.CHECK)[-STRONGEST:]
    usual = sum(heaviest) / len(heaviest) if any(heaviest) else 1.0
    slots = []
    for start, member in zip(starts, (*members, BAND), strict=True):
        first, second = member.views[0], member.views[-1]
        slots.append((start, member.weight / usual, member.kernel, first, second, first in MEANS, first in CHANGES))
    return np.array(slots, SLOT).tobytes()


@lru_cache
def _params(
    policy: Policy, members: tuple[str, ...], threshold: float = 1.0, patience: float = 1.0, trained: bool = False
) -> bytes:
    """The learned vote needs enough of the members that it was fitted with. Other ensembles get the weighted one."""
    default = [name in DEFAULT_ONLINE + DEFAULT_TRAINED for name in members]
    voters = sum(
        known and not (name in ONLINE and ONLINE[name].kernel == Kernel.CHECK)
        for name, known in zip(members, default, strict=True)
    )
    vote = Vote[policy.vote.upper()]
    return _row(
        PARAMS,
        parse_duration(policy.false_alert_every),
        threshold,
        patience,
        policy.share,
        policy.min_absolute,
        policy.min_relative,
        policy.above,
        policy.below,
        parse_duration(policy.for_),
        sum(1 << slot for slot, known in enumerate(default) if not known),
        Vote.WEIGHTED if vote == Vote.LEARNED and voters < STRONGEST else vote,
        trained,
        policy.direction != "down",
        policy.direction != "up",
    )


def _new_timeline(model: Model | None, policy: Policy) -> bytes:
    """For a series that starts cold."""
    declared = DECLARED.get(policy.type)
    timeline = new_records(LEARNED["timelines"])
    fitted = Type.LIKELY_COUNTER if model and model.counter else Type.RISING if model and model.rising else None
    timeline["type"] = declared or fitted or Type.UNDECIDED
    timeline["pinned"], timeline["step"] = bool(declared or model), model.step if model else 0
    return timeline.tobytes()
