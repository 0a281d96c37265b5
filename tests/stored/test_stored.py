"""What an earlier run stored still opens, and what a later release stores is refused. See stored/make.py."""

import pytest
from msgspec.structs import replace

from detectors.core.errors import NewerFormat
from detectors.model import Model
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Checkpoint, Store
from stream_app.detect.checkpointer import Checkpointer
from stream_app.detect.shard import Output, Shard
from stream_app.wire.blocks import RECORD, Columns
from tests.stored.make import FOLDER
from tests.support import fleet
from tests.support.pipeline import as_messages


def stored(name):
    return (FOLDER / f"{name}.bin").read_bytes()


def newer(data):
    return data[:4] + bytes([data[4] + 1]) + data[5:]


def restored():
    model = replace(Model.from_bytes(stored("model")), version=1)
    checkpoint = Checkpoint(stored("manifest"), stored("engine"))
    return Shard(WorkerConfig(shards=1), lambda wanted: [model] * len(wanted), checkpoint)


def test_a_stored_block_and_stored_news_open():
    block = RECORD.decode(stored("block"))
    assert block.names == fleet.names(2)
    assert Columns.unpack(block.points).times.tolist() == [fleet.START + 30 * fleet.STEP] * 2
    assert RECORD.decode(stored("news")).models[block.names[0]][0] == 1


def test_a_stored_checkpoint_goes_on_with_its_held_points():
    shard, out = restored(), Output()
    assert (shard.engine.names, len(shard.buffer), shard.offset) == (fleet.names(2), 2, 31)
    shard.apply(as_messages([stored("block")], shard.offset), out)
    [event] = [event for event in out.events if event.model_version == 1]
    assert (event.event, event.value) == ("opened", 500)


def test_a_newer_block_is_refused():
    with pytest.raises(NewerFormat, match="block has format 2, newer than this Outvote's 1: upgrade Outvote"):
        restored().apply(as_messages([newer(stored("block"))]), Output())


@pytest.mark.parametrize("part", ["manifest", "engine"])
def test_a_newer_checkpoint_is_refused_rather_than_replaced(pipeline, part):
    flow, parts = pipeline(), {name: stored(name) for name in ("manifest", "engine")}
    Store(flow.redis.client, flow.config.name, 0).save(Checkpoint(**parts | {part: newer(parts[part])}))
    with pytest.raises(NewerFormat, match=r"checkpoint has format \d+, newer"):
        Checkpointer(flow.config, flow.registry, flow.redis).claim(0, None, has_history=True)
