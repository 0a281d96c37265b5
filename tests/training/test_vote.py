"""The simulator, the shipped vote's quality on series that it was not fitted on, and fitting one."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from detectors.core.rules import Policy
from detectors.stages.decision.network import LEAST_FACTOR, MOST_FACTOR, Network, using
from tests.support.subjects import LIVE, changed, engine, judge, needs_torch
from training.evaluation.metrics import EventCounts, count_events
from training.fitting import fit
from training.replay import replay
from training.simulation.series import simulate

UNSEEN = range(1_000_000, 1_000_080)  # seeds that no vote is fitted on


@pytest.fixture(scope="module")
def unseen():
    return [(data, fit(data.history)) for data in map(simulate, UNSEEN)]


def quality(pairs, vote="learned"):
    """Event F1 and mean AUC-PR."""
    counts, precisions = EventCounts(), []
    for data, model in pairs:
        verdicts = replay(data.live if model else data.series, model, Policy(vote=vote))[-len(data.live) :]
        alerts = np.append(np.zeros(data.split, bool), verdicts.alert)
        counts += count_events(data.labels, alerts, data.series.times, data.split)
        if data.labels[data.split :].any():
            precisions.append(average_precision_score(data.labels[data.split :], verdicts.score))
    return counts.f1, np.mean(precisions)


def test_a_seed_gives_one_series():
    first, again, other = simulate(5), simulate(5), simulate(6)
    assert np.array_equal(first.series.values, again.series.values) and np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.series.values[:20], other.series.values[:20])


def test_quality_holds_on_series_that_the_vote_was_not_fitted_on(unseen):
    f1, precision = quality(unseen)
    weighted, cold = quality(unseen, "weighted"), quality([(data, None) for data, _ in unseen])
    assert f1 > 0.5 and precision > 0.62
    assert f1 > weighted[0] + 0.02 and precision > weighted[1] + 0.01
    assert precision > cold[1]


def test_the_learned_score_stays_within_its_bounds_of_the_weighted_one():
    series = changed(LIVE, 300, LIVE.values[300:320] + 12)
    learned = judge(engine("default"), series).score
    with using(Network.neutral()):
        weighted = judge(engine("default"), series).score
    assert (weighted * LEAST_FACTOR <= learned).all() and (learned <= weighted * MOST_FACTOR).all()
    assert len(np.unique(learned[:300])) > 290  # graded, far below the threshold too


@needs_torch
def test_the_command_fits_the_same_vote_from_the_same_seed(tmp_path, monkeypatch):
    from training.vote import fitting
    from training.vote.__main__ import main

    monkeypatch.setattr(fitting, "STEPS", 20)
    for name in "ab":
        main(["--simulated", "8", "--output", str(tmp_path / name)])
    first, second = (Network.load(tmp_path / name) for name in "ab")
    assert all(map(np.array_equal, first, second))
    with using(first):
        assert np.flatnonzero(judge(engine("default"), changed(LIVE, 300, [200])).alert).tolist() == [300]
