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
from detectors.stages.baseline.stage import BASELINE_STATE
from detectors.stages.calibration.stage import CALIBRATION, SCORE_SCALE, TAILS
from detectors.stages.decision.budget import BUCKET
from detectors.stages.decision.stage import PARAMS
from detectors.stages.incidents import INCIDENT
from detectors.stages.preprocess.stage import RECENT_POINTS, TIMELINE
from detectors.stages.scoring.forecasts import BIAS
from detectors.stages.scoring.stage import SLOT
from detectors.stages.views import VIEW_STATE
from detectors.state.compiled_model import SOURCE, CompiledModel, SharedTables
from detectors.state.rings import Rings

FIXED = ("sources", "baselines", "params", "counts", "slots")
"""The arrays that a model or a policy decides."""
LEARNED = ("timelines", "baseline_states", "view_states", "biases", "calibrations", "scales", "tails", "buckets")
"""The arrays that a model brings warm, and that start again without one."""
STATE = (*LEARNED, "recents", "incidents")
"""All that points change."""


class SeriesState:
    def __init__(self) -> None:
        self.sources = np.zeros(0, SOURCE)
        self.baselines = np.zeros(0, BASELINE)
        self.params = np.zeros(0, PARAMS)
        self.counts = np.zeros(0, np.uint8)
        self.slots = np.zeros((0, 0), SLOT)

        self.timelines = np.zeros(0, TIMELINE)
        self.baseline_states = np.zeros(0, BASELINE_STATE)
        self.view_states = np.zeros(0, VIEW_STATE)
        self.biases = np.zeros(0, BIAS)
        self.calibrations = np.zeros(0, CALIBRATION)
        self.scales = np.zeros((0, 0), SCORE_SCALE)
        self.tails = np.zeros((0, 0), TAILS)
        self.buckets = np.zeros(0, BUCKET)

        self.recents = np.zeros(0, RECENT_POINTS)
        self.incidents = np.zeros(0, INCIDENT)
        self.shared, self.rings, self.networks = SharedTables(), Rings(), Networks()

    @classmethod
    def of_one(cls, model: Model | None, policy: Policy) -> "SeriesState":
        """A state whose only row starts where the model left off."""
        state, rows = cls(), np.zeros(1, np.int32)
        state.reserve(1)
        state.begin(rows)
        state.assign(rows, [state.shared.compile(model, policy)])
        return state

    def reserve(self, rows: int, slots: int = 0) -> None:
        """Make room for this many rows, and this many members in a row."""
        have_rows, have_seats = self.slots.shape
        if rows > have_rows or slots > have_seats:
            shape = (rows + rows // 4 if rows > have_rows else have_rows, max(slots, have_seats))
            for name in (*FIXED, *STATE):
                old = getattr(self, name)
                new = np.zeros(shape[: old.ndim], old.dtype)
                raw(new)[tuple(slice(size) for size in old.shape)] = raw(old)
                setattr(self, name, new)

    def begin(self, rows: Rows) -> None:
        """Give rows to series that have never been seen."""
        raw(self.recents)[rows] = raw(np.zeros(1, RECENT_POINTS))
        self.incidents[rows] = 0
        self.incidents["opened"][rows] = NO_INCIDENT

    def assign(self, rows: Rows, compiled_models: Sequence[CompiledModel]) -> None:
        """Replace each row's members, and all that they have learned."""
        if not compiled_models:
            return
        for extent in self.sources[["start", "size"]][rows].tolist():
            self.shared.pool.release(*extent)
        self.reserve(0, max(compiled.slots for compiled in compiled_models))
        for name in (*FIXED, *LEARNED):
            array, given = getattr(self, name), [compiled.rows.get(name, b"") for compiled in compiled_models]
            if any(size % array.itemsize for size in set(map(len, given))):
                raise OutvoteError(f"the model is corrupt: its {name} have the wrong size")
            padded = b"".join([row.ljust(array.strides[0], b"\0") for row in given])
            raw(array)[rows] = raw(np.frombuffer(padded, array.dtype)).reshape(-1, *array.shape[1:])
        self.rings.release(rows)
        for row, compiled in zip(rows.tolist(), compiled_models, strict=True):
            self.networks.pop(row, None)
            if compiled.networks:
                self.networks[row] = compiled.networks
            if compiled.reads_windows:
                self.rings.give(row, bool(compiled.networks), compiled.rows)

    def revisit(self, rows: Rows) -> None:
        """Let the series start again at any time and any level, keeping its calibration."""
        self.timelines["last_time"][rows] = self.timelines["before_jump"][rows] = NEVER
        self.baseline_states["levels"]["settled"][rows] = 0

    def learned(self, row: int) -> dict[str, bytes]:
        """A row's warm state, for a model to carry."""
        arrays = {name: raw(getattr(self, name))[row : row + 1] for name in LEARNED}
        state = {name: array[..., : self.counts[row] + 1].tobytes() for name, array in arrays.items()}
        return state | self.rings.learned(row)

    def state(self, rows: int) -> dict[str, memoryview]:
        """The memory of the first rows, not a copy."""
        arrays = {name: raw(getattr(self, name))[:rows].ravel().view(np.uint8).data for name in STATE}
        return arrays | self.rings.snapshot()

    def load(self, state: dict[str, memoryview], rows: int, slots: int) -> None:
        """Take in the `state` of a state that had this shape."""
        for name in STATE:
            array = raw(getattr(self, name))
            shape = (rows, slots)[: array.ndim]
            if len(state[name]) != np.prod(shape) * array.itemsize:
                raise OutvoteError(f"the checkpoint is corrupt: its {name} have the wrong size")
            array[tuple(slice(size) for size in shape)] = np.frombuffer(state[name], array.dtype).reshape(shape)
        self.rings.load(state)


def raw(array: NDArray[Any]) -> NDArray[np.void]:
    """The same memory as opaque items, which numpy copies whole rather than field by field."""
    return array.view(f"V{array.itemsize}")
