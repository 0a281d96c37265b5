import numpy as np
import pytest

from detectors.core.points import Series
from detectors.core.rules import Policy
from tests.support.history import DAY, daily
from training import tuning
from training.fitting import Hyperparameters
from training.job.options import TrainingOptions
from training.job.run import train_one
from training.job.tasks import Task
from training.tuning import tune

TRIALS = 30


def history(sizes):
    """Four quiet days, and then a labelled jump a day, of each size in turn."""
    seconds, values = daily(days=4 + len(sizes))
    rows = [day * DAY + 37 * day % DAY for day in range(4, 4 + len(sizes))]
    values[rows] += sizes
    return Series("a", seconds * 1000, values, np.isin(np.arange(len(values)), rows))


FAINT = history([4.2] * 12)


def test_tuning_learns_to_catch_faint_incidents_and_the_job_repeats_it():
    found = tune(FAINT, Policy(), TRIALS, seed=1)
    assert found.tuned_f1 > found.default_f1 + 0.2
    outcome = train_one(Task(FAINT, Policy(), None), TrainingOptions(TRIALS, seed=1))
    assert outcome.tuning == found
    assert outcome.model.threshold == found.choices.threshold != 1


@pytest.mark.parametrize("threshold", [1.0, 0.2, 100.0])
def test_the_default_stays_unless_tuning_wins_on_later_data(monkeypatch, threshold):
    monkeypatch.setattr(tuning._Search, "run", lambda search, trials: Hyperparameters(threshold=threshold))
    assert tune(history([40] * 3), Policy(), TRIALS, seed=0).choices is None


def test_the_search_sees_only_earlier_data_and_keeps_to_its_budget(monkeypatch):
    seen = []

    def merit(search, choices, merit=tuning._Search._objective):
        seen.append((int(search._series.labels.sum()), choices))
        return merit(search, choices)

    monkeypatch.setattr(tuning._Search, "_objective", merit)
    tune(FAINT, Policy(members=("default", "ocsvm")), TRIALS, seed=0)
    incidents, (default, *tried) = zip(*seen, strict=True)
    assert (set(incidents), default) == ({8}, Hyperparameters())
    assert 0.8 * TRIALS < len(tried) <= TRIALS
    assert any(choices.weights for choices in tried)
    assert {"nu", "kernel"} <= tried[-1].parameters["ocsvm"].keys()


@pytest.mark.parametrize(("series", "trials"), [(history([9, 9]), TRIALS), (FAINT, 0)])
def test_there_is_no_tuning_without_incidents_or_a_budget(series, trials):
    assert tune(series, Policy(), trials, seed=0) is None
