"""The stored form of all of a shard's state but the engine's, and its upgrade from format version 1."""

from typing import Any

import msgspec
import numpy as np

from detectors.core.envelope import Envelope
from detectors.core.points import NEVER
from detectors.core.records import StoredArray, record, records_of
from detectors.no_data import NoDataState
from stream_app.detect.sources import Sources
from stream_app.wire.answers import KnownAnswers


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    """The defaults are those of a new shard."""

    shards: int
    topic_id: str = ""
    offset: int = 0  # of the next record in the shard's log
    sources: Sources = msgspec.field(default_factory=Sources)
    held: StoredArray | None = None  # the reorder buffer's points
    cadences: StoredArray | None = None  # and its knowledge of each series' steps
    increments: StoredArray | None = None  # the sums that are not complete
    notices: StoredArray | None = None  # of turnover
    no_data: NoDataState = msgspec.field(default_factory=NoDataState)
    next_sweep: int = NEVER
    cursor: int = 0
    models: dict[str, tuple[int, int]] = {}
    answers: KnownAnswers = msgspec.field(default_factory=KnownAnswers)


# Version 1 stored these as bare columns, in this order.
_V1_HELD = record(row="i4", time="i8", value="f8", declared="u1", produced="i8", stamp="i8")
_V1_NO_DATA = record(arrived="i8", heard="i8", overdue_at="i8", suspected="i8", silent_since="i8")


def _from_v1(manifest: dict[str, Any]) -> None:
    manifest["sources"]["watermarks"] = manifest["sources"].pop("marks")
    held = [*manifest["held"], manifest.pop("stamps")]
    columns = [np.frombuffer(column, _V1_HELD[number]) for number, column in enumerate(held)]
    manifest["held"] = StoredArray.of(records_of(_V1_HELD, columns)).as_plain()
    no_data = manifest["no_data"] = manifest.pop("presence")
    table = np.frombuffer(no_data["rows"], "<i8").reshape(len(_V1_NO_DATA.names or ()), -1)
    no_data["rows"] = StoredArray.of(records_of(_V1_NO_DATA, table)).as_plain()


MANIFEST = Envelope("checkpoint", b"OVck", Manifest, [_from_v1])
