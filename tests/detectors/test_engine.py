"""What the engine promises whatever the points are."""

import subprocess
import sys
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from detectors.core.errors import NewerFormat, OutvoteError
from detectors.core.points import Series
from detectors.core.rules import Policy, Rule, Rules
from detectors.core.verdicts import COLUMNS, Change, Phase, Status, Verdicts
from detectors.engine import Engine
from detectors.members import Kernel
from detectors.model import Model, pack
from tests.support.shapes import PER_DAY, STEP, days, traffic
from training.fitting import fit
from training.replay import replay

HISTORY = 4 * PER_DAY
TIMES = days(7)
NAMES = ["trained", "zoned", "online", "counter", "rising then falling"]
quick = settings(max_examples=15, deadline=None, derandomize=True)


@cache
def model_of(name, version=1, end=HISTORY, level=0):
    values = traffic(TIMES[:end], np.random.default_rng(version)) + level
    policy = Policy(timezone="Asia/Kolkata" if name == "zoned" else "UTC")
    return replace(fit(Series(name, TIMES[:end], values), policy), version=version)


def load(wanted):
    return [model_of(*each) for each in wanted]


def started():
    engine = Engine()
    engine.rows(NAMES)
    for name in NAMES[:2]:
        engine.install(model_of(name))
    return engine


def messy_points(seed):
    """Interleaved series with incidents, holes, repeats and late points, from before the models take effect."""
    random = np.random.default_rng(seed)
    times = np.tile(TIMES[HISTORY - 100 :], (len(NAMES), 1))
    values = np.array([traffic(each, random) for each in times])
    values[random.random(values.shape) < 0.01] *= 3
    values[3] = values[3].cumsum()
    values[4, :100] = np.arange(100)
    values[random.random(values.shape) < 0.02] = np.nan
    times -= (random.random(times.shape) < 0.02) * random.integers(1, 4, times.shape) * STEP
    rows = random.permutation(np.arange(len(NAMES)).repeat(times.shape[1]))
    place = np.argsort(np.argsort(rows, kind="stable"))
    return rows, times.ravel()[place], values.ravel()[place]


def assert_same(first, second):
    for column in set(COLUMNS) - {"ensemble", "rows"}:
        np.testing.assert_array_equal(getattr(first, column), getattr(second, column), column)
    assert [first.ensembles[each] for each in first.ensemble] == [second.ensembles[each] for each in second.ensemble]


def in_batches(engine, points, cuts, between=lambda engine: engine):
    parts = []
    for start, stop in pairwise([0, *sorted(cuts), len(points[0])]):
        engine = between(engine)
        parts.append(engine.process(*(column[start:stop] for column in points)))
    return parts


cuts = st.lists(st.integers(0, 4800), max_size=30)


@quick
@given(st.integers(0, 1000), cuts)
def test_batch_boundaries_change_no_result(seed, cuts):
    points = messy_points(seed)
    whole = started().process(*points)
    assert whole.alert.sum() > 10
    assert_same(whole, Verdicts.join(in_batches(started(), points, cuts)))


@quick
@given(st.integers(0, 1000), st.sampled_from(range(len(NAMES))))
def test_the_other_series_in_a_batch_change_no_result(seed, row):
    rows, times, values = messy_points(seed)
    alone, own = Engine(), rows == row
    if row < 2:
        alone.install(model_of(NAMES[row]))
    alone_verdicts = alone.process(alone.rows([NAMES[row]]).repeat(own.sum()), times[own], values[own])
    assert_same(started().process(rows, times, values)[own], alone_verdicts)


@quick
@given(st.integers(0, 1000), cuts)
def test_an_engine_restored_from_a_snapshot_carries_on_alike(seed, cuts):
    points = messy_points(seed)
    restored = in_batches(started(), points, cuts, lambda engine: Engine.restore(engine.snapshot(), None, load))
    for expected, found in zip(in_batches(started(), points, cuts), restored, strict=True):
        assert_same(expected, found)


@quick
@given(st.lists(st.floats(), min_size=1, max_size=60), st.sampled_from(range(3)))
def test_no_value_makes_a_score_or_the_state_unusable(wild, row):
    times = days(40)[HISTORY:]
    values = traffic(times, np.random.default_rng(0))
    values[100 : 100 + len(wild)] = wild
    verdicts = started().process(np.full(len(times), row), times, values)
    scored = verdicts[verdicts.status == Status.SCORED]
    assert np.isfinite([scored.score, scored.expected, scored.lower, scored.upper]).all()
    assert np.abs(scored.value - scored.expected)[-PER_DAY:].mean() < 10


def live(engine, name, values, start):
    return engine.process(engine.rows([name]).repeat(len(values)), TIMES[start : start + len(values)], values)


def test_a_model_judges_no_point_of_its_training_range():
    verdicts = live(started(), "trained", traffic(TIMES, np.random.default_rng(5)), 0)
    assert verdicts.version.tolist() == [0] * HISTORY + [1] * (len(TIMES) - HISTORY)


@pytest.mark.parametrize("successor", ["refit", "stale", "none"])
def test_a_change_of_model_is_no_incident(successor):
    engine, values, change = started(), traffic(TIMES, np.random.default_rng(5)), 6 * PER_DAY
    live(engine, "trained", values[HISTORY:change], HISTORY)
    if successor == "none":
        engine.uninstall("trained")
    else:
        engine.install(model_of("trained", 2, change - 5) if successor == "refit" else model_of("trained", 2, 600, 50))
    values[change + 150] += 100
    verdicts = live(engine, "trained", values[change:], change)
    assert np.flatnonzero(verdicts.alert).tolist() == [150]
    assert set(verdicts.version) == {0 if successor == "none" else 2}
    assert set(verdicts.status) == {Status.SCORED}


def test_an_open_incident_survives_a_change_of_model_and_resolves():
    engine, values = started(), traffic(TIMES, np.random.default_rng(5))
    values[1500:1510] += 50
    before = live(engine, "trained", values[HISTORY:1505], HISTORY)
    engine.install(model_of("trained", 2))
    after = live(engine, "trained", values[1505:], 1505)
    assert after.change[after.change > 0].tolist() == [Change.RESOLVED]
    assert after.incident[0] == before.incident[-1] == TIMES[1500]


@pytest.mark.parametrize("change", ["model gone", "members changed"])
def test_a_restored_series_that_cannot_carry_on_starts_again_online(change):
    engine, values = started(), traffic(TIMES, np.random.default_rng(5))
    name = "trained" if change == "model gone" else "online"
    live(engine, name, values[HISTORY:1500], HISTORY)
    engine = Engine.restore(
        engine.snapshot(), Rules([Rule(members=("surprise",))]), lambda wanted: [None] * len(wanted)
    )
    values[1700] += 100
    verdicts = live(engine, name, values[1499:], 1499)
    assert verdicts.status[0] == Status.REPEATED
    assert [event.votes for event in engine.events(verdicts) if event.event == "opened"] == [{"surprise": True}]
    assert engine.overview().phase[NAMES.index(name)] == Phase.ONLINE


def test_a_forgotten_row_is_given_to_a_new_series_as_good_as_new():
    engine, points = started(), messy_points(0)
    engine.process(*points)
    engine.forget(engine.rows(["trained"]))
    values = traffic(TIMES, np.random.default_rng(5))
    assert_same(live(engine, "new", values, 0), live(Engine(), "new", values, 0))
    assert (engine.names[0], "trained" in engine, len(engine)) == ("new", False, len(NAMES))


def test_a_model_comes_back_from_its_bytes_and_damage_is_named():
    stored = model_of("trained").to_bytes()
    assert Model.from_bytes(stored) == model_of("trained")
    for damaged in (b"", stored[:-1], stored[:500] + b"?" + stored[501:], b"x" + stored):
        with pytest.raises(OutvoteError, match="the model is corrupt"):
            Model.from_bytes(damaged)
    with pytest.raises(NewerFormat, match="format 9, newer"):
        Model.from_bytes(stored[:4] + b"\x09" + stored[5:])


def with_member(model, **changes):
    return replace(model, members=(replace(model.members[0], **changes), *model.members[1:]))


def with_baseline(model, **changes):
    return replace(model, baseline=replace(model.baseline, **changes))


def with_tails(model, **changes):
    return replace(model, warm_state=model.warm_state | {"tails": replace(model.warm_state["tails"], **changes)})


DAMAGE = [
    (lambda model: with_tails(model, data=model.warm_state["tails"].data[:-8]), "its tails have the wrong size"),
    (lambda model: with_tails(model, dtype='{"names": 1}'), "its tails cannot be read"),
    (lambda model: replace(model, members=model.members[1:]), "have the wrong size"),
    (lambda model: replace(model, members=model.members * 4), "more than 32 members"),
    (lambda model: with_member(model, numbers=model.members[0].numbers[:-4]), "member iforest is malformed"),
    (lambda model: with_member(model, numbers=pack(np.full(582, np.nan))), "not finite"),
    (lambda model: with_member(model, kernel=Kernel.FILTER, numbers=pack([65, 0, 1, *range(65)])), "malformed"),
    (lambda model: with_member(model, kernel=Kernel.NEAREST, numbers=pack([2, 0, 1, 9, 0, 0])), "malformed"),
    (lambda model: with_member(model, kernel=Kernel.FORECAST, numbers=pack([9, 1000, 0])), "malformed"),
    (lambda model: with_member(model, views=()), "malformed"),
    (lambda model: with_baseline(model, seasons=model.baseline.seasons * 4), "more than 3 seasons"),
    (lambda model: with_baseline(model, seasons=(replace(model.baseline.seasons[0], profile=b""),)), "seasons is mal"),
    (lambda model: with_baseline(model, unit=0.0), "scale"),
    (lambda model: with_baseline(model, timezone="Mars/Olympus"), "unknown time zone"),
    (lambda model: replace(model, threshold=np.nan), "threshold"),
]


@pytest.mark.parametrize(("damage", "cause"), DAMAGE)
def test_a_malformed_model_is_refused_when_it_is_installed_and_changes_nothing(damage, cause):
    engine, points = started(), messy_points(0)
    with pytest.raises(OutvoteError, match=f"the model of 'trained' cannot be used: .*{cause}"):
        engine.install(damage(model_of("trained")))
    assert_same(engine.process(*points), started().process(*points))


@quick
@given(st.integers(0, 1000))
def test_explaining_changes_no_verdict_and_accounts_for_the_expected_value_and_the_votes(seed):
    points = messy_points(seed)
    explained = started().process(*points, explain=True)
    assert_same(explained, started().process(*points))
    np.testing.assert_allclose(explained.trend + explained.seasonal, explained.expected)
    scores, votes = explained.scores_by_member(), explained.votes_by_member()
    assert scores.keys() == votes.keys() >= {"iforest", "surprise"}
    assert not scores["iforest"][explained.version == 0].any()
    assert all((scores[member][votes[member]] > 0.5).all() for member in votes)


def test_a_replay_alerts_once_for_an_incident_that_is_open_when_its_model_takes_over():
    values = traffic(TIMES, np.random.default_rng(5))
    values[HISTORY - 3 : HISTORY + 3] += 300
    verdicts = replay(Series("trained", TIMES, values), model_of("trained"), Policy())
    assert np.flatnonzero(verdicts.change[HISTORY - 50 :] == Change.OPENED).tolist() == [47]
    assert verdicts.anomaly[HISTORY : HISTORY + 3].all() and verdicts.version[HISTORY] == 1


def test_scoring_with_a_default_model_imports_no_fitting_library(tmp_path):
    (tmp_path / "model").write_bytes(model_of("trained").to_bytes())
    program = """
import sys, numpy as np
from detectors.engine import Engine
from detectors.model import Model, pack
from detectors.members import Kernel
from training.replay import replay
model, engine = Model.from_bytes(open(sys.argv[1], "rb").read()), Engine()
engine.install(model)
assert engine.process(np.zeros(1), np.array([model.end + 1]), np.ones(1)).anomaly[0]
print(*{"pandas", "sklearn", "statsmodels", "ThymeBoost", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"], text=True).strip() == ""
