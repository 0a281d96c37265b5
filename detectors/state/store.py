"""The arrays that hold a row per series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.core.errors import OutvoteError
from detectors.core.points import NEVER, Rows
from detectors.core.rules import Policy
from detectors.core.verdicts import NO_INCIDENT
from detectors.model import Model
from detectors.neural import Networks
from detectors.stages.baseline.seasonality import BASELINE
from detectors.stages.baseline.stage import ADAPTATION
from detectors.stages.calibration.stage import EXPERIENCE, GAUGE, TAILS
from detectors.stages.decision.budget import CAUTION
from detectors.stages.decision.stage import TERMS
from detectors.stages.incidents import INCIDENT
from detectors.stages.preprocess.stage import RAW_WINDOW, TIMELINE
from detectors.stages.scoring.forecasts import BIAS
from detectors.stages.scoring.stage import SEAT
from detectors.stages.views import RECENT_PAST
from detectors.state.compiled_model import SOURCE, Seating, Stock
from detectors.state.rings import Rings

FIXED = ("sources", "baselines", "terms", "counts", "seats")
"""The arrays that a model or a policy decides."""
LEARNED = ("timelines", "adaptations", "pasts", "biases", "experiences", "gauges", "tails", "cautions")
"""The arrays that a model brings warm, and that start again without one."""
STATE = (*LEARNED, "windows", "incidents")
"""All that points change."""


class Fleet:
    def __init__(self) -> None:
        self.sources = np.zeros(0, SOURCE)
        self.baselines = np.zeros(0, BASELINE)
        self.terms = np.zeros(0, TERMS)
        self.counts = np.zeros(0, np.uint8)
        self.seats = np.zeros((0, 0), SEAT)

        self.timelines = np.zeros(0, TIMELINE)
        self.adaptations = np.zeros(0, ADAPTATION)
        self.pasts = np.zeros(0, RECENT_PAST)
        self.biases = np.zeros(0, BIAS)
        self.experiences = np.zeros(0, EXPERIENCE)
        self.gauges = np.zeros((0, 0), GAUGE)
        self.tails = np.zeros((0, 0), TAILS)
        self.cautions = np.zeros(0, CAUTION)

        self.windows = np.zeros(0, RAW_WINDOW)
        self.incidents = np.zeros(0, INCIDENT)
        self.stock, self.rings, self.networks = Stock(), Rings(), Networks()

    @classmethod
    def of_one(cls, model: Model | None, policy: Policy) -> "Fleet":
        """A fleet whose only row starts where the model left off."""
        fleet, rows = cls(), np.zeros(1, np.int32)
        fleet.reserve(1)
        fleet.begin(rows)
        fleet.seat(rows, [fleet.stock.seating(model, policy)])
        return fleet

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

    def begin(self, rows: Rows) -> None:
        """Give rows to series that have never been seen."""
        raw(self.windows)[rows] = raw(np.zeros(1, RAW_WINDOW))
        self.incidents[rows] = 0
        self.incidents["opened"][rows] = NO_INCIDENT

    def seat(self, rows: Rows, seatings: Sequence[Seating]) -> None:
        """Replace each row's members, and all that they have learned."""
        if not seatings:
            return
        for stretch in self.sources[["start", "size"]][rows].tolist():
            self.stock.pool.release(*stretch)
        self.reserve(0, max(seating.seats for seating in seatings))
        for name in (*FIXED, *LEARNED):
            array, given = getattr(self, name), [seating.rows.get(name, b"") for seating in seatings]
            if any(size % array.itemsize for size in set(map(len, given))):
                raise OutvoteError(f"the model is corrupt: its {name} have the wrong size")
            padded = b"".join([row.ljust(array.strides[0], b"\0") for row in given])
            raw(array)[rows] = raw(np.frombuffer(padded, array.dtype)).reshape(-1, *array.shape[1:])
        self.rings.release(rows)
        for row, seating in zip(rows.tolist(), seatings, strict=True):
            self.networks.pop(row, None)
            if seating.networks:
                self.networks[row] = seating.networks
            if seating.reads_windows:
                self.rings.give(row, bool(seating.networks), seating.rows)

    def revisit(self, rows: Rows) -> None:
        """Let the series start again at any time and any level, keeping its calibration."""
        self.timelines["last_time"][rows] = self.timelines["before_jump"][rows] = NEVER
        self.adaptations["levels"]["settled"][rows] = 0

    def learned(self, row: int) -> dict[str, bytes]:
        """A row's warm state, for a model to carry."""
        arrays = {name: raw(getattr(self, name))[row : row + 1] for name in LEARNED}
        state = {name: array[..., : self.counts[row] + 1].tobytes() for name, array in arrays.items()}
        return state | self.rings.learned(row)

    def state(self, rows: int) -> dict[str, memoryview]:
        """The memory of the first rows, not a copy."""
        arrays = {name: raw(getattr(self, name))[:rows].ravel().view(np.uint8).data for name in STATE}
        return arrays | self.rings.snapshot()

    def load(self, state: dict[str, memoryview], rows: int, seats: int) -> None:
        """Take in the `state` of a fleet that had this shape."""
        for name in STATE:
            array = raw(getattr(self, name))
            shape = (rows, seats)[: array.ndim]
            if len(state[name]) != np.prod(shape) * array.itemsize:
                raise OutvoteError(f"the checkpoint is corrupt: its {name} have the wrong size")
            array[tuple(slice(size) for size in shape)] = np.frombuffer(state[name], array.dtype).reshape(shape)
        self.rings.load(state)


def raw(array: NDArray[Any]) -> NDArray[np.void]:
    """The same memory as opaque items, which numpy copies whole rather than field by field."""
    return array.view(f"V{array.itemsize}")
