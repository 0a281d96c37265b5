"""Problems from points, as `outvote detect --problems` finds them."""

from datetime import datetime

from detectors.core.rules import Paging, Rules
from training.evaluation.backtest import Backtest
from training.evaluation.problems import find_problems
from training.job.groups import GroupTraining
from training.job.options import TrainingOptions
from training.job.run import train

RULES, PAGING = Rules(), Paging()


def fit_all(history, rules=RULES, jobs=1, expiry=None):
    """The models of the series, and then those of their pools."""
    groups = GroupTraining(rules, PAGING)
    outcomes = groups.watch(train(history, rules, TrainingOptions(jobs=jobs), with_evidence=True, expiry=expiry))
    return [*(outcome.model for outcome in outcomes if outcome.model), *groups.models()]


def problems_in(points, models=(), rules=RULES, paging=PAGING, answers=()):
    return find_problems(Backtest.run(points, models, rules, answers=answers), paging)


def pages(events):
    """Each problem's first event of that severity."""
    first = {}
    for event in events:
        if event.severity == "page":
            first.setdefault(event.problem, event)
    return list(first.values())


def time_of(event):
    return round(datetime.fromisoformat(event.timestamp).timestamp() * 1000)
