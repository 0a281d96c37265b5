"""The stored form of an engine's state. Models are named by version, not included."""

import msgspec

from detectors.core.envelope import Envelope


class Snapshot(msgspec.Struct, frozen=True):
    names: list[str]
    versions: list[int | None]  # by row; None with no model
    ensembles: list[tuple[str, ...]]
    ensemble: list[int]  # by row, an index into `ensembles`
    waiting: dict[int, int | None]  # by row, the version that has yet to take effect
    slots: int
    state: dict[str, memoryview]


SNAPSHOT = Envelope("checkpoint", b"OVst", 1, Snapshot)
