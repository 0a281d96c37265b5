"""Series that are replaced, and room for new ones."""

import json

import numpy as np
import pytest

from detectors.core.durations import HOUR
from detectors.core.names import family_of
from detectors.core.points import NEVER, Points
from detectors.core.records import StoredArray
from detectors.turnover import Turnover, notices_of
from tests.support import fleet
from tests.support.pipeline import scored

PODS, STEPS = 30, 80


def pods(generation, metric="cpu"):
    return [f'{metric}{{pod="api-{generation}-{number}",service="api"}}' for number in range(PODS)]


def living(spans):
    """Each name sends during its range of steps."""
    points = fleet.live(len(spans), STEPS, spike_share=0)
    step, (first, last) = np.arange(len(points)) // len(spans), np.array(list(spans.values())).T[:, points.series]
    return Points(list(spans), points.series, points.times, points.values)[(first <= step) & (step < last)]


def silent_after(pipeline, old, new):
    flow = pipeline(silent_grace="2s").with_notices()
    flow.train(old)
    flow.stream(living({"steady": (0, STEPS), **old, **new}))
    return [(event["series"], event["event"]) for event in flow.events("silent")]


@pytest.mark.parametrize("overlap", [-2, 0, 3])
def test_a_rollout_opens_no_silence(pipeline, overlap):
    old = {name: (0, 30 + number // 3) for number, name in enumerate(pods(1))}
    new = {name: (30 + number // 3 - overlap, STEPS) for number, name in enumerate(pods(2))}
    assert silent_after(pipeline, old, new) == []


def test_a_pod_that_died_just_before_a_rollout_is_still_silent(pipeline):
    dead, *replaced = pods(1)
    old, new = {dead: (0, 27), **dict.fromkeys(replaced, (0, 30))}, dict.fromkeys(pods(2)[1:], (30, STEPS))
    assert silent_after(pipeline, old, new) == [(dead, "opened")]


@pytest.mark.parametrize(
    "new",
    [
        {pods(2, "memory")[0]: (30, STEPS)},
        {'cpu{pod="db-1",service="db"}': (30, STEPS)},
        {pods(2)[0]: (0, STEPS)},
        {pods(2)[0]: (10, STEPS)},
        {pods(2)[0]: (30, 31)},
    ],
    ids=["another metric", "another service", "there from the start", "begun long before", "one point"],
)
def test_what_is_no_replacement(pipeline, new):
    assert silent_after(pipeline, {pods(1)[0]: (0, 30)}, new) == [(pods(1)[0], "opened")]


def test_a_slow_replacement_resolves_the_silence(pipeline):
    flow, (old, new) = pipeline(silent_grace="1s", silent_after=3).with_notices(), pods(1)[:2]
    flow.train([old])
    flow.stream(living({"steady": (0, STEPS), old: (0, 30), new: (35, STEPS)}))
    told = [(event["event"], event.get("reason")) for event in flow.events("silent")]
    assert told == [("opened", None), ("resolved", "retired")]


@pytest.mark.parametrize("seed", range(5))
def test_shards_agree_on_who_was_replaced_whatever_the_order_and_repeats_of_the_notices(seed):
    random, old, new = np.random.default_rng(seed), pods(1), pods(2)[:20]
    notices = np.concatenate(
        [
            notices_of(names, began, random.integers(0, 20, len(names)) * 60_000, np.ones(len(names)), 0)
            for names, began in [(old, False), (new, True)]
        ]
    )
    answers = []
    for _ in range(2):
        turnover = Turnover(None, 1000)
        for part in np.array_split(random.permutation(np.tile(notices, 2)), 7):
            turnover.hear(StoredArray.of(part))
            turnover.tidy(0)
        answers.append(turnover.replaced_at(old))
    assert answers[0].tolist() == answers[1].tolist() and np.count_nonzero(answers[0] != NEVER) == len(new)
    turnover.tidy(5 * HOUR)
    assert turnover.stored().shape == (0,)


@pytest.mark.parametrize(
    "label", ["pod", "pod_name", "kubernetes_pod_name", "instance", "host", "Hostname", "host.name", "k8s.pod.uid"]
)
def test_the_common_spellings_of_a_pod_or_host_leave_the_family_as_it_is(label):
    assert family_of(f'cpu{{{label}="a",mode="user"}}') == 'cpu{mode="user"}'


def renamed(points, prefix):
    return Points([prefix + name for name in points.names], points.series, points.times, points.values)


def refused(out):
    return {json.loads(record.value)["series"] for record in out.rejects}


@pytest.mark.parametrize("ever_heard", [True, False])
def test_dead_trained_series_make_room_and_find_their_models_when_they_return(pipeline, ever_heard):
    flow, points = pipeline(max_series=11, silent_grace="1s"), fleet.live(10, 100, spike_share=0)
    step, steady = np.arange(len(points)) // 10, renamed(points[points.series == 0], "steady_")
    flow.train(points.names)
    flow.stream(points[step < (20 if ever_heard else 0)])
    flow.stream(steady[20:50])
    flow.stream(renamed(points[(step >= 50) & (step < 70)], "new_"))
    shard = flow.shard()
    assert not refused(flow.detect(shard)) and not set(points.names) & set(shard.engine.names)

    shard = flow.shard(shard.checkpoint())
    assert shard.models.versions(shard.engine) == {name: [1] for name in points.names}, "pruning must spare them"
    points.values[-1] += 60
    flow.stream(points[step >= 70])
    [event] = [event for event in flow.detect(shard).events if event.event == "opened"]
    assert (event.series, event.model_version) == (points.names[-1], 1)


def test_a_burst_of_one_point_names_neither_locks_a_service_out_nor_displaces_one(pipeline):
    flow, points = pipeline(max_series=100), fleet.live(20, 60, spike_share=0)
    step = np.arange(len(points)) // 20
    flow.stream(points[step < 20])
    flow.stream(renamed(fleet.live(500, 1), "once_"))
    flow.idle_past_hold()
    shard = flow.shard()
    flow.detect(shard)
    for number in range(20, 60):
        flow.produce(renamed(points[step == number], "new_"))
        flow.stream(points[step == number])
    flow.idle_past_hold()
    out = flow.detect(shard)
    assert not out.rejects and scored(out) == 2 * 20 * 40 and len(shard.engine) <= 100
    assert shard.engine.overview().points[shard.engine.rows(points.names)].tolist() == [60] * 20


def test_a_series_that_has_just_gone_silent_keeps_its_place(pipeline):
    flow, points = pipeline(max_series=2, silent_grace="1s", silent_after=3), fleet.live(3, 40, spike_share=0)
    step = np.arange(len(points)) // 3
    flow.train(points.names[:1])
    flow.stream(points[np.choose(points.series, [step < 30, True, step >= 38])])
    assert [event["event"] for event in flow.events("silent")] == ["opened"]
