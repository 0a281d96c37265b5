"""From format version 1 to 2, for models and engine snapshots.

Version 1 stored records as bare bytes. Their layouts are written out here, so the order and types below must never
change. The names are those of version 2.
"""

from typing import Any

from detectors.core.records import RecordType, StoredArray, record


def _floats(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "f8")


_TIMELINE = record(
    last_time="i8",
    last_value="f8",
    step="f8",
    before_jump="i8",
    points="i8",
    since_jump="i4",
    rises="i4",
    flatline=record(value="f8", change="f8", run="i8", longest="f8", sparsity="f8", idle="?"),
    type="u1",
    pinned="?",
)
_BASELINE_STATE = record(
    levels=record(
        points="i8",
        settled="i8",
        **_floats("level spread anchor anchor_spread recent"),
        run="i8",
        **_floats("run_level run_anchor run_spread run_mean former trial"),
    ),
    dst=record(offset="i8", candidate="i8", trial_end="i8", lead="f8", explained="f8"),
    **_floats("extra_gain run_gain severity resolution last_value"),
    hours=record(plain_error="f8", corrected_error="f8", correction=("f8", 24), extra_noise=("f4", 24)),
)
_VIEW_STATE = record(
    points="i8",
    **_floats("residual forecast mean drift value_mean local_noise noise"),
    flat_points="i8",
    **_floats("flat_level flat_reach season_low season_high"),
    positives="i8",
    least="f8",
    resumes="?",
)
_TAIL = record(usual="f4", high="f4", excursion="f4", blocks="u2", due="u2", moves="u1", peaks=("f4", 10))
_RING = record(count="i8", residuals=("f8", 64), ordered=("f8", 64))

V1_ARRAYS: dict[str, tuple[str, RecordType]] = {
    "timelines": ("timelines", _TIMELINE),
    "adaptations": ("baseline_states", _BASELINE_STATE),
    "pasts": ("view_states", _VIEW_STATE),
    "biases": ("biases", record(offset="f8", error="f8", points="i8")),
    "experiences": ("calibrations", record(points="i8", tail_weight="f8")),
    "gauges": ("scales", record(factor=("f8", 2), largest=("f8", 2))),
    "tails": ("tails", record(high=_TAIL, low=_TAIL)),
    "cautions": ("buckets", record(level="f8", reach="f8", peak="f8", below="i8", lasted="?")),
    "windows": ("recents", record(times=("i8", 32), values=("f8", 32), count="i8")),
    "incidents": ("incidents", record(opened="i8", worst="f8", calm="f8", since_alert="i8", lean="i8", kind="u1")),
    "rings": ("rings", _RING),
}
"""By its name in version 1, each array's name in version 2 and its layout then."""


V1_ONLINE = ("range", "level", "residual", "shift", "drift", "surprise", "burst", "stuck", "zero")
"""The default online members then. A series that has learned with them keeps them until it is trained."""


def model_from_v1(model: dict[str, Any]) -> None:
    model["baseline"]["holdout_ratio"] = model["baseline"].pop("optimism")
    model["warm_state"] = _described(model["warm_state"], 1, len(model["members"]) + 1)


def snapshot_from_v1(snapshot: dict[str, Any]) -> None:
    for old, new in ("lineups", "ensembles"), ("lineup", "ensemble"), ("seats", "slots"):
        snapshot[new] = snapshot.pop(old)
    rings, numbered_ring = snapshot["state"].pop("rings", b""), record(row="i8", ring=_RING)
    snapshot["state"] = _described(snapshot["state"], len(snapshot["names"]), snapshot["slots"])
    snapshot["state"]["rings"] = StoredArray.of_bytes(
        rings, numbered_ring, (len(rings) // numbered_ring.itemsize,)
    ).as_plain()


def _described(arrays: dict[str, bytes], rows: int, slots: int) -> dict[str, list[Any]]:
    described = {}
    for old, data in arrays.items():
        name, kind = V1_ARRAYS[old]
        described[name] = StoredArray.of_bytes(
            data, kind, (rows, slots) if old in ("gauges", "tails") else (rows,)
        ).as_plain()
    return described
