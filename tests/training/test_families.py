"""New pods start with the model of their siblings, which is trained on their predecessors too."""

import json
import uuid

import msgspec
import numpy as np
import pytest

from detectors.answers.given import Mute
from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.names import family_model_name
from detectors.core.points import Points
from detectors.core.rules import Rules
from detectors.core.timestamps import to_datetime
from detectors.core.verdicts import Change
from detectors.model import Model
from tests.stream_app.test_problems import write
from tests.support.problems import fit_all, pages, problems_in, time_of
from tests.support.shell import run_outvote
from training.evaluation.backtest import Backtest
from training.job.hindsight import Hindsight
from training.job.tasks import plan
from training.store.registry import GroupRegistry, Registry, connect

START, STEP, PODS = 1_767_571_200_000, 5 * MINUTE, 3  # a Monday
ROLLOUT, TRAINED = 10 * HOUR, START + 18 * DAY  # each day's; the history ends on a Friday morning
METRICS = ("cpu", "requests_total")


def name(metric, day, pod):
    return f'{metric}{{pod="api-{day}-{pod}",service="api"}}'


def service(days=range(21), spread=0.0, seed=0, fault=None, start_up=0.0):
    """Each pod lives for a day. `spread` is that of the pods' levels, and `fault` a time and a factor."""
    random, names, columns = np.random.default_rng(seed), [], []
    for day, pod in ((day, pod) for day in days for pod in range(PODS)):
        times = START + day * DAY + ROLLOUT + np.arange(0, DAY, STEP)
        busy = np.where((times - START) // DAY % 7 < 5, 1.0, 0.3)
        load = 100 + spread * random.normal() + 300 * busy * np.exp(-(((times % DAY / HOUR - 13) / 3.5) ** 2))
        load *= np.where(fault and (fault[0] <= times) & (times < fault[0] + HOUR), fault and fault[1], 1).astype(float)
        load += start_up * np.exp(-np.arange(len(times)) / 2)
        for metric in METRICS:
            values = load + random.normal(0, 4, len(times))
            columns.append(
                (
                    np.full(len(times), len(names), np.int32),
                    times,
                    values.cumsum() * 300 if "total" in metric else values,
                )
            )
            names.append(name(metric, day, pod))
    points = Points(names, *map(np.concatenate, zip(*columns, strict=True)))
    return points[np.argsort(points.times, kind="stable")]


def before(points, time):
    return points[points.times < time]


def after(points, time):
    return points[points.times >= time]


@pytest.fixture(scope="module")
def trained():
    """With no models for the pods that are gone, as `outvote train` does it."""
    return {spread: fit_all(before(service(spread=spread), TRAINED), expiry=3 * DAY) for spread in (0.0, 30.0)}


def alert_times(points, models):
    verdicts = Backtest.run(points, models, Rules()).verdicts
    return sorted(set(verdicts.times[verdicts.change == Change.OPENED].tolist()))


@pytest.mark.parametrize("spread", [0.0, 30.0], ids=["one level", "each at its own"])
def test_new_pods_know_the_day_and_the_week(trained, spread):
    live = after(service(spread=spread), TRAINED)
    assert alert_times(live, trained[spread]) == []
    assert pages(problems_in(live, trained[spread])) == []
    periods = {each.series: each.describe()["periods"] for each in trained[spread] if isinstance(each, Model)}
    assert periods[name("cpu", 17, 0)] == periods['cpu{service="api",sibling="*"}'] == ["1d", "1w"]
    assert len(periods) == (PODS + 1) * len(METRICS)


@pytest.mark.parametrize(("spread", "minutes"), [(0.0, 0), (0.0, 5), (30.0, 10)])
def test_a_fault_in_a_pods_first_minutes_alerts_at_once_and_pages(trained, spread, minutes):
    onset = START + 18 * DAY + ROLLOUT + minutes * MINUTE
    live = after(service(spread=spread, fault=(onset, 1.6)), TRAINED)
    assert alert_times(live, trained[spread])[0] == onset
    [page] = pages(problems_in(live, trained[spread]))
    assert time_of(page) - onset <= 2 * STEP


def test_the_start_up_that_pods_always_have_raises_nothing():
    points = service(start_up=400)
    models = fit_all(before(points, TRAINED), expiry=3 * DAY)
    assert alert_times(after(points, TRAINED), models) == []


@pytest.mark.parametrize(
    "change",
    [lambda load: load / 10, lambda load: 5 * load, lambda load: 20 + load % 3],
    ids=["a canary", "busier", "flat"],
)
@pytest.mark.parametrize("spread", [0.0, 30.0])
def test_a_newcomer_that_is_unlike_its_family_pages_nobody(trained, spread, change):
    live = before(after(service(spread=spread), TRAINED), START + 19 * DAY + ROLLOUT)
    for metric in METRICS:
        own = live.series == live.names.index(name(metric, 18, 0))
        load = live.values[live.series == live.names.index(name("cpu", 18, 1))]
        live.values[own] = change(load).cumsum() * 300 if "total" in metric else change(load)
    assert pages(problems_in(live, trained[spread])) == []


def test_only_a_series_that_was_replaced_is_gone():
    points, day = service(range(12)), START + 2 * DAY

    def gone(points, *mutes):
        tasks = plan(points, Rules(), {}, lambda _: None, Hindsight(mutes), 3 * DAY)
        return name("cpu", 0, 0) in {task.series.name for task in tasks if task.stopped_for}

    assert gone(points) and not gone(points, Mute("*api-0-0*", to_datetime(day), "30d"))
    hosts = Points(points.names, points.series % (PODS * len(METRICS)), points.times, points.values)
    assert not gone(hosts[(hosts.series != 0) | (hosts.times < day)])


def test_series_that_are_unlike_share_nothing():
    points = service(range(1))
    points.values[:] *= 10.0 ** (points.series // len(METRICS))
    assert not any("sibling" in each.series for each in fit_all(points) if isinstance(each, Model))


def test_a_new_pod_that_is_scaled_away_is_not_silent(trained):
    live = after(service(), TRAINED)
    gone = np.isin(live.series, [live.names.index(name(metric, 18, 0)) for metric in METRICS])
    assert problems_in(live[~gone | (live.times < START + 18 * DAY + 15 * HOUR)], trained[0.0]) == problems_in(
        live, trained[0.0]
    )


def test_a_shard_gives_the_events_of_a_backtest_through_restores_and_a_new_version(trained, pipeline):
    onset = START + 18 * DAY + ROLLOUT + STEP
    live = before(after(service(fault=(onset, 1.6)), onset - HOUR), onset + 4 * HOUR)
    flow = pipeline(keyed=True, partitions=1)
    models = [
        flow.registry.publish(each) for each in trained[0.0] if isinstance(each, Model) and "sibling" in each.series
    ]
    shard, events = flow.shard(), []
    for part in np.array_split(np.arange(len(live)), 7):
        flow.produce(live[part])
        flow.idle(1)
        events += flow.detect(shard).events
        shard = flow.shard(shard.checkpoint())
    expected = Backtest.run(live, models, Rules())
    assert [(each.series, each.score) for each in events] == [
        (live.names[row], score)
        for row, score, change in zip(
            expected.verdicts.rows, expected.verdicts.score, expected.verdicts.change, strict=True
        )
        if change
    ]
    assert len(events) >= 2 * PODS * len(METRICS) and {each.model_version for each in events} == {1}

    family = family_model_name(name("cpu", 18, 0))
    flow.registry.publish(msgspec.structs.replace(models[0], end=int(live.times[-1])))
    flow.idle(1)
    flow.detect(shard)
    assert set(flow.shard(shard.checkpoint()).new_pins()[family]) == {1, 2}
    flow.registry.delete(family)
    flow.produce(before(after(service(), onset + 4 * HOUR), onset + 5 * HOUR))
    flow.idle(1)
    flow.detect(shard)
    assert shard.engine.overview().version[shard.engine.rows([name(metric, 18, 0) for metric in METRICS])].tolist() == [
        0,
        1,
    ]


def test_training_deletes_the_models_of_pods_that_are_long_gone(redis_url, tmp_path):
    deployment, points = uuid.uuid4().hex, service(range(7))
    registry, groups = (kind(connect(redis_url), deployment) for kind in (Registry, GroupRegistry))

    def train(day):
        write(before(points, START + day * DAY), tmp_path / "history.csv")
        result = run_outvote("train", "history.csv", "--json", cwd=tmp_path, redis=redis_url, name=deployment)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    train(2)
    assert name("cpu", 1, 0) in registry.catalogue() and '{pod="api-1-0"}' in groups.catalogue()
    tally = train(7)
    assert (tally["fitted"], tally["families"], tally["gone"], tally["deleted"]) == (6, 2, 36, 12)
    assert not any("api-1-" in each for each in (*registry.catalogue(), *groups.catalogue()))
