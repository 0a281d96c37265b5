"""The checks that every member must pass. A member is found by its line in `FITTED` or `ONLINE`."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from msgspec.structs import replace

from detectors.core.points import Series
from detectors.core.verdicts import Status
from detectors.engine import Engine
from detectors.members import ONLINE, Kernel, View
from detectors.stages.calibration.stage import LEAST_HISTORY
from tests.support import subjects
from tests.support.agreement import CHECKS
from tests.support.shapes import PER_DAY, STEP, days
from tests.support.subjects import BRIEF, LIVE, NEURAL, PAST, changed, engine, judge, model, policy
from training.fitting import Hyperparameters, fit
from training.members import FITTED, fit_member, search_space
from training.replay import replay
from training.store.registry import Registry, connect

EXAMPLE = "kde"  # the member that the manual adds
FITTED_NAMES = [
    pytest.param(name, marks=subjects.needs_torch) if name in NEURAL else name
    for name in dict.fromkeys([*FITTED, EXAMPLE])
]
TORCH_TOLERANCE = 1e-4  # of a score: float32 sums are ordered by the size of the batch
AT = 300  # where in the live points an anomaly is planted

every_member = pytest.mark.parametrize("name", [*FITTED_NAMES, *ONLINE])


@pytest.fixture(autouse=True, scope="module")
def _with_the_manuals_example():
    [code] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/members.md").read_text(), re.DOTALL)
    module = ModuleType(f"training.members.{EXAMPLE}")
    exec(code, module.__dict__)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        patch.setitem(FITTED, EXAMPLE, EXAMPLE)
        yield


def assert_same_scores(name, actual, wanted):
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=TORCH_TOLERANCE * (name in NEURAL))


def plant(name):
    """The live points with an anomaly of the kind that the member looks for, and how long that lasts."""
    [member] = model(name).members
    view, usual = member.views[0], LIVE.values[AT:]
    if view == View.LEAK:
        rows = np.arange(8 * PER_DAY)
        creeping = np.resize(LIVE.values, len(rows)) + 3 * np.maximum(0, rows - AT) / PER_DAY
        return Series("s", LIVE.times[0] + rows * STEP, creeping), len(rows) - AT
    if view == View.SHORTFALL:
        planted = usual[:10] / 4
    elif view == View.STUCK:
        planted = np.full(60, usual[0])
    elif view == View.ZERO:
        planted = [0.0]
    elif view in (View.VALUE, View.VALUE_MEAN):
        planted = usual[:30] + 120
    elif view in (View.RESIDUAL_MEAN, View.DRIFT) or member.kernel == Kernel.FORECAST:
        planted = usual[:30] + 8
    elif member.kernel in (Kernel.NEAREST, Kernel.GAUSSIANS, Kernel.NETWORK):
        planted = usual[:30] + 5 * (-1) ** np.arange(30)  # a tremor, against noise that lingers
    else:
        planted = usual[:1] + 12
    return changed(LIVE, AT, planted), len(planted)


@every_member
def test_it_finds_an_anomaly_of_its_kind_and_is_quiet_before(name):
    series, length = plant(name)
    alerts = np.flatnonzero(judge(engine(name), series).alert)
    assert len(alerts) and AT <= alerts[0] < AT + length


@pytest.mark.parametrize("name", [name for name in ONLINE if ONLINE[name].kernel != Kernel.CHECK])
def test_one_that_needs_no_fitting_works_with_no_model(name):
    noise = Series("s", LIVE.times, np.random.default_rng(0).normal(100, 1, len(LIVE)))
    outage = changed(noise, AT - 4, [5, 6, 4, 5, 6])
    verdicts = judge(engine(name, trained=False), changed(noise, AT, [300]) if name != "shortfall" else outage)
    assert verdicts.ensembles[verdicts.ensemble[AT]] == (name,)
    assert verdicts.anomaly[AT] and verdicts.anomaly[:AT].mean() < 0.01


@every_member
@pytest.mark.parametrize("past", ["constant", "short", "rare counts", "huge"])
def test_scores_are_finite_on_constant_and_extreme_input(name, past):
    random, times = np.random.default_rng(0), days(3)
    values = {
        "constant": np.full(400, 5.0),
        "short": random.normal(5, 1, LEAST_HISTORY),
        "rare counts": random.poisson(0.03, 400),
        "huge": random.normal(2.0**64, 2.0**55, 400),
    }[past]
    fitted = fit(Series("s", times[: len(values)], values.astype(float)), policy(name), BRIEF)
    assert np.isfinite(np.frombuffer(fitted.members[0].numbers, "<f4")).all()

    wild = np.repeat([values[-1], 1.7e308, -1.7e308, 5e-324, np.nan, np.inf, 0, 1e-12, 5], 20)
    live = np.concatenate([wild, random.permutation(wild), random.normal(5, 1, 40)])
    series = Series("s", times[len(values) :][: len(live)], live)
    replayed = replay(series, fitted, policy(name), explain=True)
    assert np.count_nonzero(replayed.status == Status.SCORED) == np.isfinite(live).sum()
    assert np.isfinite(replayed.scores_by_member()[name]).all() and np.isfinite(replayed.score).all()


@every_member
def test_a_distance_grows_in_step_with_the_deviation(name):
    [member] = model(name).members
    if member.kernel == Kernel.CHECK:
        return
    if member.views[0] == View.SHORTFALL:  # it reads ratios, and only low ones
        half, tenth, high = (subjects.distances(member, changed(PAST, 1500, [size]))[1500] for size in (50, 10, 1e4))
        assert tenth < 2 * half < 0 == high
        return
    small, large, low = (subjects.distances(member, changed(PAST, 1500, [size]))[1500] for size in (1e4, 1e6, -1e6))
    assert large / small == pytest.approx(100, rel=0.1)
    assert low < 0 < large


@every_member
def test_later_points_do_not_change_earlier_scores(name):
    live = plant(name)[0] if name == "leak" else LIVE  # which takes longer to see than `LIVE` lasts
    plain, other = judge(engine(name), live), judge(engine(name), changed(live, AT, np.zeros(len(live) - AT)))
    assert_same_scores(name, other.score[:AT], plain.score[:AT])
    assert (other.score[AT:] != plain.score[AT:]).any()


@every_member
def test_point_by_point_beside_another_series_equals_one_batch(name):
    series = plant(name)[0][AT - 80 : AT + 80]
    mixed = engine(name)
    mixed.install(replace(model(name), series="other"))
    rows = mixed.rows(["other", "s"])
    one_by_one = [
        mixed.process(rows, [time, time], [-value, value]).score[1]
        for time, value in zip(series.times, series.values, strict=True)
    ]
    assert_same_scores(name, one_by_one, judge(engine(name), series).score)


@every_member
def test_the_registry_and_a_checkpoint_give_it_back_exactly(name, redis_url):
    registry, series = Registry(connect(redis_url), f"members-{name}"), plant(name)[0]
    published = registry.publish(model(name))
    assert registry.load([("s", published.version)]) == [replace(model(name), version=published.version)]

    running = engine(name, trained=False)
    running.install(published)
    judge(running, series[: AT - 3])
    restored = Engine.restore(running.snapshot(), running.rules, registry.load)
    scores = judge(running, series[AT - 3 :]).score
    assert judge(restored, series[AT - 3 :]).score.tolist() == scores.tolist()
    assert scores.max() >= 1


@pytest.mark.parametrize("name", FITTED_NAMES)
def test_the_stored_form_agrees_with_the_library(name):
    [member] = model(name).members
    CHECKS[member.kernel](member)


@pytest.mark.parametrize("name", FITTED_NAMES)
def test_fitting_is_repeatable_and_takes_the_ends_of_its_search_space(name):
    [member] = model(name).members
    assert fit_member(name, subjects.history(), BRIEF.parameters.get(name, {})) == member
    stored = set()
    for end in (0, -1) if search_space(name) else ():
        ends = {parameter: space[end] for parameter, space in search_space(name).items()}
        tuned = fit(PAST, policy(name), Hyperparameters(parameters={name: ends}))
        assert tuned.members[0].numbers not in stored
        stored.add(tuned.members[0].numbers)
        assert replay(changed(LIVE, AT, np.full(20, 1000)), tuned, policy(name)).anomaly[AT : AT + 20].any()
