"""The options of a training job: the tuning budget and the parallelism."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingOptions:
    trials: int = 100  # per labelled series: a few seconds for a month of minutes. 0 turns tuning off
    seed: int = 0
    jobs: int | None = None  # the most processes; None is one per core, within a memory budget
    dask: str | None = None  # a scheduler's address
