from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import numpy as np
import pytest
from msgspec.structs import replace

from detectors.core.errors import NewerFormat, OutvoteError
from detectors.core.points import Points
from detectors.core.rules import Rules
from detectors.model import Baseline, Model
from outvote.local import free_port
from tests.support import fleet
from training.job.options import TrainingOptions
from training.job.run import Result, train
from training.store.registry import FIELDS_PER_REQUEST, Registry, connect


def model(series="cpu", end=100):
    return Model(series, start=0, end=end, points=10, step=10, counter=False, baseline=Baseline(), members=())


@pytest.fixture
def name():
    return uuid4().hex


@pytest.fixture
def client(redis_url):
    return connect(redis_url)


@pytest.fixture
def registry(client, name):
    return Registry(client, name)


@pytest.mark.parametrize("series", ["cpu", 'a{b="1:2"} *', "1:cpu", "größe\n", "')--"])
def test_a_model_comes_back_as_published_and_its_name_is_in_no_key(registry, client, name, series):
    published = registry.publish(model(series))
    assert published.version == 1
    assert registry.load([(series, 1), (series, 2)]) == [published, None]
    assert registry.current([series, "other"]) == [1, 0]
    assert registry.changes()[1] == {series: (1, registry.summaries([(series, 1)])[0].published)}
    assert not any(series.encode() in key for key in client.keys(f"{name}:*"))


def test_only_a_few_versions_are_kept(registry):
    for end in range(5):
        registry.publish(model(end=end))
    assert registry.versions("cpu") == [3, 4, 5]
    assert registry.load([("cpu", 2)]) == [None]
    assert [summary and summary.end for summary in registry.summaries([("cpu", 2), ("cpu", 5)])] == [None, 4]


def test_rollback_skips_a_version_that_was_turned_down(registry):
    for _ in range(3):
        registry.publish(model())
    assert registry.rollback("cpu") == 2
    assert registry.publish(model()).version == 4
    assert [registry.rollback("cpu"), registry.rollback("cpu")] == [2, 1]
    with pytest.raises(OutvoteError, match=r"no version before 1: the kept versions are \[1, 2, 4\]"):
        registry.rollback("cpu")
    assert registry.rollback("cpu", 4) == registry.get("cpu").version == 4


def test_a_version_number_is_not_used_again_after_a_deletion(registry):
    registry.publish(model())
    assert [registry.delete("cpu"), registry.delete("cpu")] == [True, False]
    assert registry.catalogue() == {}
    assert registry.publish(model()).version == 2


def test_publishers_side_by_side_get_distinct_versions(registry):
    with ThreadPoolExecutor(4) as pool:
        published = list(pool.map(lambda end: registry.publish(model(end=end)), range(40)))
    assert sorted(each.version for each in published) == list(range(1, 41))
    assert registry.get("cpu") in published


def test_a_pinned_version_lasts_until_its_last_holder_lets_go(registry):
    first = registry.publish(model())
    registry.pin("shard 0", {"cpu": [1]})
    registry.pin("shard 1", {"cpu": [1, 1], "disk": [7]})
    registry.pin("shard 1", {"cpu": [1]})
    for _ in range(4):
        registry.publish(model())
    registry.delete("cpu")
    registry.pin("shard 0", {})
    assert registry.load([("cpu", 1), ("cpu", 5)]) == [first, None]
    registry.pin("shard 1", {})
    assert registry.load([("cpu", 1)]) == [None]


def feed(registry, cursor=0):
    cursor, changes = registry.changes(cursor)
    return cursor, [(series, version) for series, (version, _) in changes.items()]


def test_the_feed_tells_each_change_once(registry):
    names = [f"s{number}" for number in range(FIELDS_PER_REQUEST + 5)]
    for series in names:
        registry.publish(model(series))
    cursor, changes = feed(registry)
    assert changes == [(series, 1) for series in names]
    assert feed(registry, cursor) == (cursor, [])
    registry.publish(model("s1"))
    registry.delete("s2")
    cursor, changes = feed(registry, cursor)
    assert changes == [("s1", 2), ("s2", 0)]
    registry.rollback("s1")
    assert feed(registry, cursor)[1] == [("s1", 1)]


def test_the_feed_goes_on_after_redis_is_emptied(registry, client, name):
    for _ in range(3):
        registry.publish(model())
    cursor, _ = registry.changes()
    client.delete(*client.keys(f"{name}:*"))
    assert feed(registry, cursor)[1] == []
    registry.publish(model("disk"))
    assert feed(registry, cursor)[1] == [("disk", 1)]
    assert feed(registry, 2 * cursor)[1] == [("disk", 1)]


def test_a_corrupt_model_does_not_hide_the_others(registry, client, name, caplog):
    registry.publish(model())
    disk = registry.publish(model("disk"))
    client.hset(f"{name}:models:bytes", "1:cpu", b"rubbish")
    assert registry.load([("cpu", 1), ("disk", 1)]) == [None, disk]
    assert "corrupt" in caplog.text
    with pytest.raises(OutvoteError, match="corrupt"):
        registry.get("cpu")


def test_a_model_of_a_newer_format_is_not_passed_over(registry, client, name):
    newer = bytearray(registry.publish(model()).to_bytes())
    newer[4] += 1
    client.hset(f"{name}:models:bytes", "1:cpu", bytes(newer))
    with pytest.raises(NewerFormat, match=r"version 1 of 'cpu'.*upgrade Outvote"):
        registry.load([("cpu", 1)])


@pytest.mark.parametrize("unusable", [False, True])
def test_a_better_model_stays_unless_workers_would_refuse_it(registry, unusable):
    times, values = (each.ravel() for each in fleet.wave(range(-fleet.HISTORY, 0), 1, 1000))
    current = fleet.model("cpu")
    if unusable:
        current = replace(current, threshold=float("nan"))
    registry.publish(current)
    (stored,) = registry.load([("cpu", 1)])
    last_hours = Points(["cpu"], np.zeros(100, np.int32), times[-100:], values[-100:])
    (outcome,) = train(last_hours, Rules(), TrainingOptions(), current=lambda _: stored)
    assert outcome.result == (Result.FITTED if unusable else Result.KEPT)


def test_errors_name_the_address_and_never_the_password(redis_url):
    port = free_port()
    for url, cause in [
        (f"redis://:hunter2@127.0.0.1:{port}", f"127.0.0.1:{port}: cannot connect"),
        (redis_url.replace("//", "//nobody:hunter2@"), "refused the login"),
        ("hunter2@127.0.0.1", "not valid"),
    ]:
        with pytest.raises(OutvoteError, match=cause) as raised:
            connect(url)
        assert "hunter2" not in str(raised.value)
