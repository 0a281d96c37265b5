"""What a release stored still opens whole, and what a later one stores is refused. See README.md."""

import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import asdict, replace

from detectors import no_data
from detectors.core.errors import NewerFormat
from detectors.core.records import flattened, record, starting_at
from detectors.core.rules import Policy
from detectors.model import Model
from detectors.state import schema
from detectors.state.store import SeriesState
from stream_app.checkpoints.store import Checkpoint, Store
from stream_app.config import WorkerConfig
from stream_app.detect.checkpointer import ShardCheckpointer
from stream_app.detect.manifest import MANIFEST
from stream_app.detect.reorder_buffer import HELD
from stream_app.detect.shard import Output, Shard
from stream_app.wire.blocks import RECORD, Columns
from tests.support import fleet
from tests.support.pipeline import as_messages

V1 = Path(__file__).parent / "v1"
MODELS = {"quiet": ["model"], "busy": ["wide", "steep"]}
RENAMED = {
    "adaptations": "baseline_states",
    "pasts": "view_states",
    "experiences": "calibrations",
    "gauges": "scales",
    "cautions": "buckets",
    "windows": "recents",
    "presence": "no_data",
    "stillness": "flatline",
    "slip": "dst",
    "rival": "candidate",
    "heaviness": "tail_weight",
    "scale": "factor",
    "debt": "level",
    "optimism": "holdout_ratio",
    "doubted": "overdue_at",
    "marks": "watermarks",
}


def stored(name, folder="quiet"):
    return (V1 / folder / f"{name}.bin").read_bytes()


def newer(data, version):
    return data[:4] + bytes([version + 1]) + data[5:]


def known_fields(folder):
    """As the release read them, under today's names."""
    fields = json.loads((V1 / folder / "fields.json").read_text())
    return {".".join(RENAMED.get(part, part) for part in name.split(".")): value for name, value in fields.items()}


def restored(folder="quiet", checkpoint=None):
    def load(wanted):
        for series, version in wanted:
            name = "model" if folder == "quiet" else "steep" if series in ("early", "late") else "wide"
            yield replace(Model.from_bytes(stored(name, folder)), series=series, version=version)

    checkpoint = checkpoint or Checkpoint(stored("manifest", folder), stored("engine", folder))
    return Shard(WorkerConfig(shards=1), load, checkpoint)


def fields_of_arrays(prefix, arrays):
    flat = {name: flattened(array) for name, array in arrays.items()}
    return {f"{prefix}{name}.{field}": array[field] for name, array in flat.items() for field in array.dtype.names}


def fields_of_state(prefix, state, rows):
    rings = state.rings.refs["ring"]
    arrays = {name: getattr(state, name)[:rows] for name in schema.LEARNED | schema.LASTING}
    return fields_of_arrays(prefix, arrays | {"rings": state.rings.rings[rings[rings >= 0]]})


def fields_of_shard(shard):
    rows, manifest = len(shard.engine.names), MANIFEST.decode(shard.checkpoint().manifest)
    held = manifest.held.load(HELD, "held points")
    columns = {"series": "row", "times": "time", "values": "value", "counters": "declared", "stamps": "stamp"}
    plain = asdict(manifest) | asdict(manifest.sources) | asdict(manifest.no_data)
    plain |= {"names": shard.engine.names, "versions": shard.engine.versions()}
    return (
        fields_of_state("engine.", shard.engine._state, rows)
        | fields_of_arrays("", {"no_data": manifest.no_data.rows.load(no_data.NO_DATA, "rows")[:rows]})
        | {f"held.{old}": held[new] for old, new in (columns | {"produced": "produced"}).items()}
        | {f"shard.{name}": value for name, value in plain.items()}
    )


def fields_of_models(folder):
    fields = {}
    for name in MODELS[folder]:
        model = Model.from_bytes(stored(name, folder))
        fields |= fields_of_state(f"{name}.", SeriesState.of_one(model, Policy()), 1)
        fields |= {f"{name}.baseline.{key}": value for key, value in asdict(model.baseline).items()}
        fields[f"{name}.describe"] = model.describe()
    return fields


def assert_known(found, folder):
    for name, known in known_fields(folder).items():
        np.testing.assert_equal(found[name], known, name)


@pytest.mark.parametrize("folder", MODELS)
def test_every_field_of_version_1_has_its_known_value_and_keeps_it_through_todays_format(folder):
    shard = restored(folder)
    assert_known(fields_of_shard(shard) | fields_of_models(folder), folder)
    assert_known(fields_of_shard(restored(folder, shard.checkpoint())) | fields_of_models(folder), folder)


def test_the_busy_checkpoint_would_show_any_two_fields_swapped():
    fields = known_fields("busy")
    values = [repr(np.ravel(np.array(fields[name], float))) for name in fields if name.startswith("engine.")]
    arrays = [name.split(".")[1] for name in fields if name.startswith("engine.")]
    assert len(set(zip(arrays, values, strict=True))) == len(values) > 90


@pytest.mark.parametrize("written_by", ["the release", "today"])
def test_records_may_gain_and_reorder_fields(monkeypatch, written_by):
    checkpoints = {folder: restored(folder).checkpoint() if written_by == "today" else None for folder in MODELS}

    def changed(kind):
        return record(added=starting_at(7, "i4"), **{name: kind[name] for name in reversed(kind.names)})

    for arrays, name in (schema.LEARNED, "biases"), (schema.LASTING, "incidents"):
        monkeypatch.setitem(arrays, name, changed(arrays[name]))
    monkeypatch.setattr(no_data, "NO_DATA", changed(no_data.NO_DATA))
    assert_goes_on(restored("quiet", checkpoints["quiet"]))

    monkeypatch.setitem(schema.LEARNED, "scales", changed(schema.LEARNED["scales"]))  # an array with slots
    for folder, checkpoint in checkpoints.items():
        found = fields_of_shard(restored(folder, checkpoint)) | fields_of_models(folder)
        assert_known(found, folder)
        model = MODELS[folder][0]
        for name in "engine.biases", "engine.scales", "engine.incidents", "no_data", f"{model}.scales":
            assert (found[f"{name}.added"] == 7).all(), name


def assert_goes_on(shard):
    out = Output()
    assert (shard.engine.names, len(shard.buffer), shard.offset) == (fleet.names(2), 2, 31)
    shard.apply(as_messages([stored("block")], shard.offset), out)
    [event] = [event for event in out.events if event.model_version == 1]
    assert (event.event, event.value) == ("opened", 500)


def test_a_stored_checkpoint_goes_on_with_its_held_points():
    assert_goes_on(restored())


def test_a_stored_block_and_a_stored_model_update_open():
    block = RECORD.decode(stored("block"))
    assert block.names == fleet.names(2)
    assert Columns.unpack(block.points).times.tolist() == [fleet.START + 30 * fleet.STEP] * 2
    assert list(block.progress.watermarks) == ["metrics/0/an-id", "metrics/1/an-id"]
    assert RECORD.decode(stored("news")).models[block.names[0]][0] == 1


def test_a_newer_block_is_refused():
    version = RECORD.version
    with pytest.raises(
        NewerFormat, match=f"format {version + 1}, newer than this Outvote's {version}: upgrade Outvote"
    ):
        restored().apply(as_messages([newer(stored("block"), version)]), Output())


@pytest.mark.parametrize("part", ["manifest", "engine"])
def test_a_newer_checkpoint_is_refused_rather_than_replaced(pipeline, part):
    flow, parts = pipeline(), {name: stored(name) for name in ("manifest", "engine")}
    parts[part] = newer(parts[part], MANIFEST.version)
    Store(flow.redis.client, flow.config.name, 0).save(Checkpoint(**parts))
    with pytest.raises(NewerFormat, match=r"checkpoint has format \d+, newer"):
        ShardCheckpointer(flow.config, flow.redis).claim(0, None, has_history=True)
