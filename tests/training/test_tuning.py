import numpy as np
import pytest

from detectors.points import Series
from detectors.rules import Policy
from tests.history import DAY, daily
from training import tuning
from training.fitting import Choices
from training.tuning import tune

TRIALS = 10


def history(labelled):
    """Four quiet days, and then a jump a day: each of the given size, and labelled or not."""
    seconds, values = daily(days=16)
    labels = np.zeros(len(values), bool)
    for day, (size, is_incident) in enumerate(labelled, 4):
        row = day * DAY + 37 * day % DAY
        values[row] += size
        labels[row] = is_incident
    return Series("a", seconds * 1000, values, labels)


FAINT = history([(4.5, True)] * 12)


def test_tuning_learns_to_catch_faint_incidents_and_is_repeatable():
    found = tune(FAINT, Policy(), TRIALS, seed=1)
    assert found.choices.threshold < 1
    assert found.tuned_f1 > found.default_f1 + 0.2
    assert tune(FAINT, Policy(), TRIALS, seed=1) == found


def test_the_default_stays_unless_tuning_wins_on_later_data():
    found = tune(history([(3.5, True)] * 8 + [(40, True), (4.5, False)] * 2), Policy(), TRIALS, seed=0)
    assert found.choices is None
    assert found.tuned_f1 <= found.default_f1


def test_the_search_sees_only_earlier_data_and_keeps_to_its_budget(monkeypatch):
    seen = []

    def merit(search, choices, merit=tuning._Search._merit):
        seen.append((int(search._series.labels.sum()), choices))
        return merit(search, choices)

    monkeypatch.setattr(tuning._Search, "_merit", merit)
    tune(FAINT, Policy(members=("default", "ocsvm")), TRIALS, seed=0)
    incidents, (default, *tried) = zip(*seen, strict=True)
    assert (set(incidents), default, len(tried)) == ({8}, Choices(), TRIALS)
    assert any(choices.weights for choices in tried)
    assert {"nu", "kernel"} <= tried[-1].parameters["ocsvm"].keys()


@pytest.mark.parametrize(("series", "trials"), [(history([(9, True)] * 2), TRIALS), (FAINT, 0)])
def test_there_is_no_tuning_without_incidents_or_a_budget(series, trials):
    assert tune(series, Policy(), trials, seed=0) is None
