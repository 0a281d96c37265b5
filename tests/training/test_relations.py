"""Finding related series, and the members that judge them."""

from importlib.util import find_spec

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from detectors.core.durations import MINUTE
from detectors.core.errors import OutvoteError
from detectors.core.names import keys_of
from detectors.core.records import joined, take
from detectors.core.rules import RELATION_MEMBERS, Paging, Rule, Rules
from detectors.correlator import Correlator
from detectors.groups.evidence import EVIDENCE
from detectors.groups.model import MAX_INPUTS, GroupModel
from detectors.model import unpack
from tests.support.problems import pages, time_of
from training.groups import members
from training.groups.fitting import fit_groups
from training.groups.related import find_related

STEP, HISTORY, BREAK = 5 * MINUTE, 2000, 2300
NEEDS_TORCH = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
MEMBERS = [pytest.param(name, marks=[NEEDS_TORCH] * (name in ("lstm_ae", "usad"))) for name in RELATION_MEMBERS]


def host(related=4, seed=0):
    """Series that follow one load, and three that do not: noise, a constant and a drift."""
    random = np.random.default_rng(seed)
    load = lfilter([0.3], [1, -0.9], random.normal(size=2500))
    values = {f"load{n}": (n + 1) * (10 + load + random.normal(0, 0.04, 2500)) for n in range(related)}
    values |= {"noise": random.normal(size=2500), "constant": np.ones(2500)}
    values |= {f"drift{n}": np.arange(2500) + random.normal(0, 9, 2500) for n in range(2)}
    return {f'{name}{{host="a"}}': each for name, each in values.items()}


def evidence(values):
    """In which no series is off by itself."""
    result = {}
    for (name, own), key in zip(values.items(), keys_of(values), strict=True):
        result[name] = np.zeros(len(own), EVIDENCE)
        result[name]["key"], result[name]["time"], result[name]["value"] = key, STEP * np.arange(1, len(own) + 1), own
    return result


def judge(evidence, *names):
    rules = Rules([Rule(relations=names or None)])
    models = fit_groups({name: own[own["time"] <= HISTORY * STEP] for name, own in evidence.items()}, rules, Paging())
    correlator, live = Correlator(rules, Paging(silent_after=0)), joined(list(evidence.values()))
    correlator.fleet.admit(list(evidence))
    for model in models:
        correlator.install(GroupModel.from_bytes(model.to_bytes()))
    live = take(live, np.argsort(live["time"], kind="stable"))
    return correlator.process(live[live["time"] > (HISTORY + 1) * STEP])


def broken(values, by=2.5):
    values['load2{host="a"}'][BREAK : BREAK + 40] += 3 * by
    return values


def test_only_series_that_move_together_are_related():
    assert [name[:5] for name in find_related(evidence(host())).names] == ["load0", "load1", "load2", "load3"]
    assert find_related(evidence(host(related=1))) is None


def test_a_large_group_gives_its_most_closely_related_series():
    values = host(related=60)
    for number in range(0, 60, 2):
        values[f'load{number}{{host="a"}}'] += np.random.default_rng(number).normal(0, 0.15 * (number + 1), 2500)
    names = find_related(evidence(values)).names
    assert len(names) == MAX_INPUTS and {f'load{number}{{host="a"}}' for number in range(1, 60, 2)} <= set(names)


@pytest.mark.parametrize("member", MEMBERS)
def test_each_member_pages_for_a_broken_relation_and_names_the_series(member):
    (page,) = pages(judge(evidence(broken(host())), member))
    assert BREAK * STEP < time_of(page) < (BREAK + 20) * STEP
    assert (page.top[0].series, page.top[0].kind) == ('load2{host="a"}', "relation")
    assert page.top[0].against.startswith("load") and page.top[0].value > page.top[0].expected + 5


def test_series_may_differ_in_step_and_offset_and_go_missing():
    def awkward(values):
        own = evidence(values)
        own['load0{host="a"}']["time"] += 40_000
        faster = own['load1{host="a"}'] = own['load1{host="a"}'].repeat(5)
        faster["time"] += np.tile(MINUTE * np.arange(-2, 3), 2500)
        own['load3{host="a"}'] = own['load3{host="a"}'][:2100]
        return own

    assert judge(awkward(host())) == []
    (page,) = pages(judge(awkward(broken(host(), by=0.8))))
    assert page.top[0].series == 'load2{host="a"}'


def test_stored_members_give_their_libraries_distances():
    vectors = find_related(evidence(host())).vectors
    turned = vectors @ PCA(svd_solver="full").fit(vectors).components_.T
    forest = IsolationForest(n_estimators=members.TREES, random_state=members.SEED).fit(turned)
    np.testing.assert_allclose(members.iforest(vectors, vectors)[1], -forest.score_samples(turned), atol=0.01)
    member, distances = members.knn(vectors, vectors)
    neighbours = NearestNeighbors(n_neighbors=5).fit(unpack(member.numbers).reshape(-1, 4))
    np.testing.assert_allclose(distances, neighbours.kneighbors(vectors)[0].mean(axis=1), atol=1e-3)


@pytest.mark.parametrize("member", ["pca", "knn", "iforest"])
def test_a_damaged_relation_is_refused_or_harmless(member):
    own, random = evidence(host()), np.random.default_rng(0)
    model = fit_groups(own, Rules([Rule(relations=(member,))]), Paging())[0]
    live, refusals = joined([each[:3] for each in own.values()]), 0
    for trial in range(60):
        numbers = unpack(model.relation.members[0].numbers).copy()
        numbers[random.integers(len(numbers), size=3)] = random.choice([-5, 0, 3, 1e9, np.nan], 3)
        damaged = replace(model.relation.members[0], numbers=numbers[: len(numbers) - trial % 2].tobytes())
        correlator = Correlator(Rules(), Paging())
        try:
            correlator.install(replace(model, relation=replace(model.relation, members=(damaged,))), in_sample=True)
        except OutvoteError as error:
            refusals += 1
            assert f"its member {member} has the wrong numbers" in str(error)
        else:
            correlator.fleet.admit(list(own))
            correlator.process(take(live, np.argsort(live["time"], kind="stable")))
    assert refusals >= 30
