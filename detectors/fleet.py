"""The arrays that hold a row per series, and how a model or a policy is laid into a row."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.admission import NEVER, RAW_WINDOW, TIMELINE, Type
from detectors.baseline import ADAPTATION
from detectors.calibration import EXPERIENCE, GAUGE, TAILS
from detectors.caution import CAUTION
from detectors.clocks import Clock
from detectors.compiled import record
from detectors.durations import parse_duration
from detectors.errors import OutvoteError
from detectors.incidents import INCIDENT
from detectors.members import BAND, CHANGES, MEANS, Kernel, Member, online_members
from detectors.model import MAX_SEASONS, Baseline, Model, unpack
from detectors.neural import Networks
from detectors.points import Rows
from detectors.pool import Pool
from detectors.rules import Policy
from detectors.scoring import BIAS, SEAT
from detectors.seasons import BASELINE
from detectors.verdicts import NO_INCIDENT
from detectors.views import RECENT_PAST
from detectors.voting import STRONGEST, TERMS, VOTES
from detectors.windows.rings import Rings

SOURCE = record(version="i4", lineup="i4", end="i8", calendar="i4", trained="?")
FIXED = ("sources", "baselines", "terms", "counts", "seats")
LEARNED = ("timelines", "adaptations", "pasts", "biases", "experiences", "gauges", "tails", "cautions")
"""The arrays that a model brings warm, and that start again without one."""
STATE = (*LEARNED, "windows", "incidents")


class Numbering(dict[Any, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Any) -> int:
        self[key] = len(self)
        return self[key]


class Arrays:
    def __init__(self) -> None:
        # Fixed by a model or a policy:
        self.sources = np.zeros(0, SOURCE)
        self.baselines = np.zeros(0, BASELINE)
        self.terms = np.zeros(0, TERMS)
        self.counts = np.zeros(0, np.uint8)
        self.seats = np.zeros((0, 0), SEAT)
        # Changed by points:
        self.timelines = np.zeros(0, TIMELINE)
        self.windows = np.zeros(0, RAW_WINDOW)
        self.adaptations = np.zeros(0, ADAPTATION)
        self.pasts = np.zeros(0, RECENT_PAST)
        self.biases = np.zeros(0, BIAS)
        self.gauges = np.zeros((0, 0), GAUGE)
        self.tails = np.zeros((0, 0), TAILS)
        self.experiences = np.zeros(0, EXPERIENCE)
        self.cautions = np.zeros(0, CAUTION)
        self.incidents = np.zeros(0, INCIDENT)

    def reserve(self, rows: int, seats: int = 0) -> None:
        """Make room for this many rows, and this many members in a row."""
        have_rows, have_seats = self.seats.shape
        if rows > have_rows or seats > have_seats:
            shape = (rows + rows // 4 if rows > have_rows else have_rows, max(seats, have_seats))
            for name in (*FIXED, *STATE):
                old = getattr(self, name)
                new = np.zeros(shape[: old.ndim], old.dtype)
                raw(new)[tuple(slice(size) for size in old.shape)] = raw(old)
                setattr(self, name, new)


class Fleet(Arrays):
    def __init__(self) -> None:
        super().__init__()
        self.pool, self.rings, self.networks = Pool(), Rings(), Networks()
        self.lineups = Numbering()
        self.calendars = Numbering({("UTC", None): 0})  # a zone, and the calendar clock that a season needs

    @classmethod
    def of_one(cls, model: Model | None, policy: Policy) -> "Fleet":
        """A fleet whose only row starts where the model left off."""
        fleet, rows = cls(), np.zeros(1, np.int32)
        fleet.reserve(1)
        fleet.begin(rows)
        fleet.seat(rows, model, policy)
        fleet.warm(rows, model, policy)
        return fleet

    def begin(self, rows: Rows) -> None:
        """Give rows to series that have never been seen."""
        raw(self.windows)[rows] = raw(np.zeros(1, RAW_WINDOW))
        self.incidents[rows] = 0
        self.incidents["opened"][rows] = NO_INCIDENT

    def seat(self, rows: Rows, model: Model | None, policy: Policy) -> None:
        """Lay in all that stays fixed. Only series with no model can be laid in several at a time."""
        baseline = model.baseline if model else Baseline()
        members = (*(model.members if model else online_members(policy.members)), BAND)
        self.networks.seat(rows, members)
        self.rings.seat(rows, members)
        for row in rows.tolist():
            self.pool.release(row)
        parts = [*(season.profile for season in baseline.seasons), *(member.numbers for member in members)]
        starts = self.pool.store(int(rows[0]), parts) if model else [0] * len(parts)
        seasons = baseline.seasons
        unused = [0] * (MAX_SEASONS - len(seasons))
        self.reserve(0, len(members))
        self.baselines[rows] = (
            baseline.centre,
            baseline.unit,
            baseline.origin,
            baseline.slope,
            baseline.optimism,
            baseline.extreme,
            model.end if model else NEVER,
            sum(float(np.square(unpack(season.profile)).mean()) for season in seasons),
            [season.period for season in seasons] + unused,
            starts[: len(seasons)] + unused,
            [len(season.profile) // 4 for season in seasons] + unused,
            [season.clock for season in seasons] + unused,
            len(seasons),
        )
        self.counts[rows], usual_weight = len(members) - 1, _usual_weight(members[:-1])
        self.seats[rows, : len(members)] = np.array(
            [
                (
                    start,
                    member.weight / usual_weight,
                    member.kernel,
                    member.views[0],
                    member.views[-1],
                    member.views[0] in MEANS,
                    member.views[0] in CHANGES,
                )
                for start, member in zip(starts[len(seasons) :], members, strict=True)
            ],
            SEAT,
        )
        self.terms[rows] = _terms(policy, model.threshold, model.patience, True) if model else _terms(policy)
        calendar = next((season.clock for season in seasons if season.clock > Clock.WALL), None)
        self.sources[rows] = (
            model.version if model else 0,
            self.lineups[tuple(member.name for member in members[:-1])],
            model.end if model else 0,
            self.calendars[baseline.timezone, calendar],
            model is not None,
        )

    def warm(self, rows: Rows, model: Model | None, policy: Policy) -> None:
        """Set what is learned to where the model's training left off, or to nothing."""
        state = model.warm_state if model else {}
        for name in LEARNED:
            array = raw(getattr(self, name))
            array[rows] = np.zeros(1, array.dtype)
            if name in state:
                stored = np.frombuffer(state[name], array.dtype)
                array[(rows, slice(len(stored))) if array.ndim == 2 else rows] = stored
        self.rings.warm(rows, state)
        if not state:
            self.revisit(rows)
            declared = {"gauge": Type.GAUGE, "counter": Type.COUNTER}.get(policy.type)
            recognised = Type.LIKELY_COUNTER if model and model.counter else Type.UNDECIDED
            self.timelines["type"][rows] = declared or recognised
            self.timelines["pinned"][rows] = bool(declared or model)
            self.timelines["step"][rows] = model.step if model else 0

    def revisit(self, rows: Rows) -> None:
        """Let the series start again at any time and any level, keeping its calibration."""
        self.timelines["last_time"][rows] = self.timelines["before_jump"][rows] = NEVER
        self.adaptations["levels"]["settled"][rows] = 0

    def learned(self, row: int) -> dict[str, bytes]:
        """A row's warm state, for a model to carry."""
        arrays = {name: raw(getattr(self, name))[row : row + 1] for name in LEARNED}
        state = {name: array[..., : self.counts[row] + 1].tobytes() for name, array in arrays.items()}
        return state | self.rings.learned(row)

    def load(self, name: str, stored: memoryview, rows: int, seats: int) -> None:
        array = raw(getattr(self, name))
        shape = (rows, seats)[: array.ndim]
        if len(stored) != np.prod(shape) * array.itemsize:
            raise OutvoteError(f"the checkpoint is corrupt: its {name} have the wrong size")
        array[tuple(slice(size) for size in shape)] = np.frombuffer(stored, array.dtype).reshape(shape)


def raw(array: NDArray[Any]) -> NDArray[np.void]:
    """The same memory as opaque items, which numpy copies whole rather than field by field."""
    return array.view(f"V{array.itemsize}")


def _usual_weight(members: tuple[Member, ...]) -> float:
    """Weights count relative to the heaviest few, so that any choice of members votes on the same scale."""
    heaviest = sorted(member.weight for member in members if member.kernel != Kernel.FACT)[-STRONGEST:]
    return sum(heaviest) / len(heaviest) if any(heaviest) else 1.0


@lru_cache
def _terms(policy: Policy, threshold: float = 1.0, patience: float = 1.0, trained: bool = False) -> tuple[float, ...]:
    return (
        parse_duration(policy.false_alert_every),
        threshold,
        patience,
        policy.share,
        policy.min_absolute,
        policy.min_relative,
        VOTES.index(policy.vote),
        trained,
        policy.direction != "down",
        policy.direction != "up",
    )
