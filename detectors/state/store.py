"""The state of all of an engine's series, as arrays with a row for each."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from detectors.core.errors import OutvoteError
from detectors.core.points import NEVER, Declarations, Rows
from detectors.core.records import Records, StoredArray, new_records, raw, side_by_side
from detectors.core.rules import Policy
from detectors.model import Model
from detectors.neural import Networks
from detectors.stages.preprocess.counters import type_by_name
from detectors.state.compiled_model import CompiledModel, SharedTables
from detectors.state.rings import Rings
from detectors.state.schema import FIXED, LASTING, LEARNED, shape_of


class SeriesState:
    """Has an attribute for each array of `detectors.state.schema`."""

    sources: Records
    baselines: Records
    params: Records
    slots: Records
    timelines: Records
    baseline_states: Records
    hourly_extremes: Records
    view_states: Records
    biases: Records
    calibrations: Records
    scales: Records
    tails: Records
    feature_states: Records
    buckets: Records
    recents: Records
    incidents: Records

    def __init__(self) -> None:
        for name, kind in (FIXED | LEARNED | LASTING).items():
            setattr(self, name, np.zeros(shape_of(name, 0, 0), kind))
        self.counts: NDArray[np.uint8] = np.zeros(0, np.uint8)  # of members; apart, as every stage reads it
        self.named: Declarations = np.zeros(0, np.uint8)  # the type that each series' name suggests
        self.shared, self.rings, self.networks = SharedTables(), Rings(), Networks()

    @classmethod
    def of_one(cls, model: Model | None, policy: Policy, series: str = "") -> "SeriesState":
        """With one row, which starts where the model's training ended."""
        state, rows = cls(), np.zeros(1, np.int32)
        state.reserve(1)
        state.begin(rows, [model.series if model else series])
        state.assign(rows, [state.shared.compile(model, policy)])
        return state

    def reserve(self, rows: int, slots: int = 0) -> None:
        """Make room for this many rows, and this many slots in a row."""
        have_rows, have_slots = self.slots.shape
        if rows > have_rows or slots > have_slots:
            shape = (rows + rows // 4 if rows > have_rows else have_rows, max(slots, have_slots))
            old = {name: getattr(self, name) for name in ("counts", "named", *FIXED, *LEARNED, *LASTING)}
            arrays = side_by_side([(array.dtype, shape[: array.ndim]) for array in old.values()])
            for (name, before), new in zip(old.items(), arrays, strict=True):
                raw(new)[tuple(map(slice, before.shape))] = raw(before)
                setattr(self, name, new)

    def begin(self, rows: Rows, names: Sequence[str]) -> None:
        """Give rows to series that have never been seen."""
        self.named[rows] = [type_by_name(name) for name in names]
        for name, kind in LASTING.items():
            raw(getattr(self, name))[rows] = raw(new_records(kind))

    def assign(self, rows: Rows, models: Sequence[CompiledModel]) -> None:
        """Replace each row's members, and all that they have learned."""
        if not models:
            return
        for extent in self.sources[["start", "size"]][rows].tolist():
            self.shared.pool.release(*extent)
        self.reserve(0, max(model.slots for model in models))
        self.counts[rows] = [model.slots - 1 for model in models]
        for name in (*FIXED, *LEARNED):
            array = raw(getattr(self, name))
            padded = b"".join([model.rows[name].ljust(array.strides[0], b"\0") for model in models])
            array[rows] = np.frombuffer(padded, array.dtype).reshape(-1, *array.shape[1:])
        self.rings.release(rows)
        for row, model in zip(rows.tolist(), models, strict=True):
            self.networks.pop(row, None)
            if model.networks:
                self.networks[row] = model.networks
            if model.ring is not None:
                self.rings.give(row, model.ring, bool(model.networks))

    def rewind(self, rows: Rows) -> None:
        """Let the series start again at any time and any level, keeping its calibration."""
        self.timelines["last_time"][rows] = self.timelines["before_jump"][rows] = NEVER
        self.baseline_states["levels"]["settled"][rows] = 0

    def warm_state(self, row: int) -> dict[str, StoredArray]:
        """What a row has learned, for a model to carry."""
        used = slice(row, row + 1), slice(self.counts[row] + 1)
        arrays = {name: getattr(self, name) for name in LEARNED}
        state = {name: StoredArray.of(array[used[: array.ndim]]) for name, array in arrays.items()}
        return state | self.rings.warm_state(row)

    def snapshot(self, rows: int) -> dict[str, StoredArray]:
        """A view of all that points have changed in the first rows."""
        state = {name: StoredArray.view_of(getattr(self, name)[:rows]) for name in (*LEARNED, *LASTING)}
        return state | self.rings.snapshot()

    def load(self, state: Mapping[str, StoredArray], rows: int, slots: int) -> None:
        """Take in a snapshot of this shape. An array that it lacks stays as it is."""
        for name, kind in (LEARNED | LASTING).items():
            if name in state:
                shape = shape_of(name, rows, slots)
                if state[name].shape != shape:
                    raise OutvoteError(f"its {name} have the wrong size")
                raw(getattr(self, name))[tuple(map(slice, shape))] = raw(state[name].load(kind, name))
        self.rings.load(state)
