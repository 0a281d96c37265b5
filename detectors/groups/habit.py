"""Trouble that comes at the same time of day, day after day, is a job."""

import numpy as np

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import NEVER
from detectors.core.records import Record, record, starting_at
from detectors.jit import inline

EPISODES, DAYS, JITTER = 12, 7, 30 * MINUTE
REPEATS, GROWTH = 2, 1.25  # a job has come on so many earlier days, and is at most so much larger than then

_TIME = starting_at(NEVER, "i8")
HABIT = record(
    began=(_TIME, EPISODES),  # the latest episodes
    sizes=("f4", EPISODES),
    current="i8",  # which of them is the latest
    last=_TIME,  # its latest moment
    repeats="i8",  # the earlier ones at its time of day
    largest="f4",  # of those
)


@inline
def is_job(habit: Record, time: int, size: float, calm: float) -> bool:
    """Note a moment of trouble, which begins a new episode if there was none for `calm` milliseconds."""
    if time - habit.last > calm:
        habit.repeats, habit.largest = 0, 0.0
        for number in range(EPISODES):
            days = np.rint((time - habit.began[number]) / DAY)
            if 1 <= days <= DAYS and abs(time - habit.began[number] - days * DAY) <= JITTER:
                habit.repeats, habit.largest = habit.repeats + 1, max(habit.largest, habit.sizes[number])
        habit.current = (habit.current + 1) % EPISODES
        habit.began[habit.current], habit.sizes[habit.current] = time, 0.0
    habit.last, habit.sizes[habit.current] = time, max(habit.sizes[habit.current], size)
    return habit.repeats >= REPEATS and size <= GROWTH * habit.largest
