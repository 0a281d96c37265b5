"""The training job: a model for each series, on every core, with no series able to stop the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from detectors.errors import OutvoteError
from detectors.model import Model
from detectors.points import Points, Series
from detectors.rules import Policy, Rules
from training.effort import Effort
from training.fitting import TooLittleHistory, fit
from training.guard import why_worse
from training.tuning import Tuning, tune

# A pool takes seconds to start, as each process imports the libraries. In that time one core fits about this many
# points, where a series counts for some more than it has, because part of a fit costs the same at any length.
POOL_WORTH = 1_000_000
POINTS_PER_SERIES = 15_000
DASK_SECONDS = 10  # to reach the scheduler, and again for its first worker


class Result(StrEnum):
    FITTED = "fitted"
    KEPT = "kept"  # the current model, as the new one was clearly worse
    ONLINE = "online"  # too little history
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    series: str
    result: Result
    model: Model | None = None
    reason: str = ""
    tuning: Tuning | None = None


@dataclass(frozen=True)
class Task:
    series: Series
    policy: Policy
    current: Model | None


def train(
    history: Points,
    rules: Rules,
    effort: Effort,
    counters: Collection[str] = (),
    current: Callable[[str], Model | None] = lambda series: None,
) -> Iterator[Outcome]:
    """An outcome for each series, as soon as it is there. `counters` names those that their producer calls counters."""

    def tasks() -> Iterator[Task]:
        for series in history.by_series():
            policy = rules.policy(series.name)
            if policy.type == "auto" and series.name in counters:
                policy = replace(policy, type="counter")
            yield Task(series, policy, current(series.name))

    labelled = history.labels is not None and history.labels.any()
    work = (len(history) + POINTS_PER_SERIES * len(history.names)) * (1 + labelled * effort.trials // 4)
    jobs = min(effort.jobs or cpu_count(), len(history.names), 1 + work // POOL_WORTH)
    if effort.dask or jobs > 1:
        yield from _in_parallel(tasks(), effort, jobs)
    else:
        with threadpool_limits(1):
            yield from (train_one(task, effort) for task in tasks())


def train_one(task: Task, effort: Effort) -> Outcome:
    # Sources differ in whether they give missing values or drop them, and the model must not.
    series = task.series[np.isfinite(task.series.values)]
    try:
        tuning = tune(series, task.policy, effort.trials, effort.seed)
        model = fit(series, task.policy, tuning.choices if tuning else None)
        if task.current and (reason := why_worse(model, task.current, series, task.policy)):
            return Outcome(series.name, Result.KEPT, task.current, reason)
    except TooLittleHistory as error:
        return Outcome(series.name, Result.ONLINE, reason=str(error))
    except OutvoteError as error:
        return Outcome(series.name, Result.FAILED, reason=str(error))
    except Exception as error:  # a library's own, on a series that nobody foresaw
        return Outcome(series.name, Result.FAILED, reason=f"{type(error).__name__}: {error}")
    return Outcome(series.name, Result.FITTED, model, tuning=tuning)


def _in_parallel(tasks: Iterable[Task], effort: Effort, jobs: int) -> Iterator[Outcome]:
    # Threads inside BLAS would only compete with the other processes, and could change the order of sums.
    pool = (
        _dask(effort.dask) if effort.dask else parallel_config("loky", jobs, inner_max_num_threads=1, max_nbytes=None)
    )
    try:
        with pool:
            yield from Parallel(return_as="generator_unordered")(delayed(train_one)(task, effort) for task in tasks)
    except TerminatedWorkerError:
        raise OutvoteError("a training process was killed, most likely for memory: give a lower --jobs") from None


@contextmanager
def _dask(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise OutvoteError("--dask needs the dask extra: pip install 'outvote[dask]'") from None
    try:
        client = Client(address, timeout=DASK_SECONDS)
    except (OSError, ValueError):
        raise OutvoteError(f"no Dask scheduler answers at {address}: give its address, as in tcp://host:8786") from None
    with client, parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=DASK_SECONDS):
        try:
            client.wait_for_workers(1, DASK_SECONDS)
        except TimeoutError:
            raise OutvoteError(f"the Dask scheduler at {address} has no workers") from None
        yield
