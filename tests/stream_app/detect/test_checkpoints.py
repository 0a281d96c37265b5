import uuid

import pytest

from stream_app.checkpoints.store import CHUNK_BYTES, Checkpoint, Fenced, Store
from stream_app.detect.checkpointer import ShardCheckpointer
from tests.support import fleet
from training.store.registry import KEPT_VERSIONS, connect


def test_an_owner_that_was_replaced_cannot_save_and_leaves_nothing_behind(redis_url):
    client, name = connect(redis_url), uuid.uuid4().hex
    old, new = Store(client, name, 0), Store(client, name, 0)
    saved = Checkpoint(b"manifest", bytes(range(256)) * (CHUNK_BYTES // 100))
    old.claim()
    old.save(saved)
    new.claim()
    with pytest.raises(Fenced):
        old.save(Checkpoint(b"stale", b"stale"))
    assert new.read() == saved
    assert {client.ttl(key) for key in client.keys(f"{name}:*")} == {-1}
    assert not client.keys(f"{name}:*:draft:*")


@pytest.fixture
def saved(pipeline):
    """A shard that has scored with trained models and has been saved."""
    flow, points = pipeline(), fleet.live(3, 10)
    flow.train(points.names)
    flow.stream(points)
    checkpointer = ShardCheckpointer(flow.config, flow.redis)
    owned = checkpointer.claim(0, None, has_history=False)
    flow.detect(owned.state)
    checkpointer.save(owned, checkpointer.snapshot(owned))
    return flow, checkpointer, owned


def test_pruning_spares_the_models_that_a_checkpoint_names(saved):
    flow, checkpointer, _ = saved
    for _ in range(KEPT_VERSIONS + 1):
        flow.train(fleet.names(3))
    assert checkpointer.claim(0, None, has_history=True).state.engine.overview().version.tolist() == [1, 1, 1]


def test_a_shard_in_memory_is_kept_unless_another_owner_has_gone_further(saved):
    flow, checkpointer, ours = saved
    assert checkpointer.claim(0, ours, has_history=True).state is ours.state
    theirs = checkpointer.claim(0, None, has_history=True)
    flow.idle(1)
    flow.detect(theirs.state)
    checkpointer.save(theirs, checkpointer.snapshot(theirs))
    assert checkpointer.claim(0, ours, has_history=True).state.offset == theirs.state.offset > ours.state.offset


def test_a_checkpoint_of_another_number_of_shards_is_not_used(saved):
    flow, _, _ = saved
    checkpointer = ShardCheckpointer(flow.config.model_copy(update={"shards": 2}), flow.redis)
    assert not len(checkpointer.claim(0, None, has_history=False).state.engine)
