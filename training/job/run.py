"""The training job: a model for each series, on many cores, with no series able to stop the rest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial

from joblib import cpu_count

from detectors.core.errors import OutvoteError
from detectors.core.points import UNDECLARED, DeclaredTypes, Points, Series
from detectors.core.records import Records
from detectors.core.rules import Rules
from detectors.model import Model
from training.fitting import Hyperparameters, TooLittleHistory, fit
from training.groups.fitting import history_evidence
from training.job.executors import on_cores, on_dask
from training.job.families import for_heirs
from training.job.hindsight import Hindsight, without_reported
from training.job.options import TrainingOptions
from training.job.promotion import why_worse
from training.job.tasks import Task, plan
from training.tuning import Tuning, tune

# A pool takes seconds to start, as each process imports the libraries. In that time one core fits about this many
# points, counting POINTS_PER_SERIES more for each series as the fixed cost of a fit.
POINTS_PER_PROCESS = 3_000_000
POINTS_PER_SERIES = 15_000

MEMORY_BUDGET = 4_000_000_000  # bytes for a job that is given no `jobs`: what a small container has
PROCESS_BYTES = 400_000_000  # measured with the default members; nearly all of it is the libraries
POINT_BYTES = 30  # of the history in the first process: its columns, and their order by series

log = logging.getLogger(__name__)


class Result(StrEnum):
    FITTED = "fitted"
    KEPT = "kept"  # the current model, as the new one was clearly worse
    ONLINE = "online"  # too little history
    FAILED = "failed"
    GONE = "gone"  # it has stopped, and its siblings go on


@dataclass(frozen=True)
class Outcome:
    series: str
    result: Result
    model: Model | None = None
    reason: str = ""
    tuning: Tuning | None = None
    evidence: Records | None = field(default=None, compare=False)  # for the models of its pools
    stopped_for: int = 0  # milliseconds, if it is gone


def train(
    history: Points,
    rules: Rules,
    options: TrainingOptions,
    declared: DeclaredTypes = UNDECLARED,
    current: Callable[[str], Model | None] = lambda series: None,
    with_evidence: bool = False,
    hindsight: Hindsight | None = None,
    expiry: int | None = None,
) -> Iterator[Outcome]:
    """An outcome for each series and each family, as soon as it is there. `expiry` is as for `plan`."""
    known, one = hindsight or Hindsight(), partial(train_one, options=options, with_evidence=with_evidence)
    tasks = plan(history, rules, declared, current, known, expiry)
    if options.dask:
        return on_dask(one, tasks, options.dask)
    labelled = known.has_labels or (history.labels is not None and bool(history.labels.any()))
    return on_cores(one, tasks, count_processes(len(history.names), len(history), labelled, options))


def count_processes(series: int, points: int, labelled: bool, options: TrainingOptions) -> int:
    """As many processes as the work justifies, up to `options.jobs` or else the cores and the memory budget."""
    work = (points + POINTS_PER_SERIES * series) * (1 + labelled * options.trials // 4)
    useful = min(options.jobs or cpu_count(), series, 1 + work // POINTS_PER_PROCESS)
    held = PROCESS_BYTES + POINT_BYTES * points
    # A history of more than half the budget shows a larger machine, where the pool may take as much again.
    affordable = max(MEMORY_BUDGET - held, held) // PROCESS_BYTES
    if options.jobs or useful <= affordable:
        return useful
    log.info("Fitting in %d processes, to spare memory. --jobs %d would be faster", affordable, useful)
    return affordable


def train_one(task: Task, options: TrainingOptions, with_evidence: bool = False) -> Outcome:
    if task.stopped_for:
        return Outcome(task.series.name, Result.GONE, stopped_for=task.stopped_for)
    series = without_reported(task.series, task.spans, task.current, task.policy)
    outcome = _fit(series, task, options)
    if task.same_level is not None and outcome.model and outcome.result == Result.FITTED:
        outcome = replace(outcome, model=for_heirs(outcome.model, series, task.policy, task.same_level, task.start_up))
    if with_evidence:
        return replace(outcome, evidence=history_evidence(series[task.inherited :], outcome.model, task.policy))
    return outcome


def _fit(series: Series, task: Task, options: TrainingOptions) -> Outcome:
    try:
        tuning = tune(series, task.policy, options.trials, options.seed)
        model = fit(series, task.policy, (tuning and tuning.choices) or Hyperparameters(), task.current)
        if task.current and (reason := why_worse(model, task.current, series, task.policy)):
            return Outcome(series.name, Result.KEPT, task.current, reason)
    except TooLittleHistory as error:
        return Outcome(series.name, Result.ONLINE, reason=str(error))
    except OutvoteError as error:
        return Outcome(series.name, Result.FAILED, reason=str(error))
    except Exception as error:  # from a fitting library, on an unforeseen series
        return Outcome(series.name, Result.FAILED, reason=f"{type(error).__name__}: {error}")
    return Outcome(series.name, Result.FITTED, model, tuning=tuning)
