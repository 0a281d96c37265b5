"""Trouble that comes at the same time of day, day after day, is a job."""

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.points import NEVER
from detectors.core.records import Record, record, starting_at
from detectors.jit import inline

EPISODES, DAYS, JITTER, LONGEST = 24, 7, 30 * MINUTE, 8 * HOUR
REPEATS = 2  # earlier days on which a job has come

_TIME = starting_at(NEVER, "i8")
HABIT = record(
    began=(_TIME, EPISODES),  # the latest episodes
    ended=(_TIME, EPISODES),
    sizes=("f4", EPISODES),
    current="i8",  # which of them is the latest
    last=_TIME,  # its latest moment
)


@inline
def is_job(habit: Record, time: int, size: float, calm: float, growth: float) -> bool:
    """Note a moment of trouble, which begins a new episode if there was none for `calm` milliseconds.

    A job is at most `growth` times as large as on the earlier days.
    """
    if time - habit.last > calm:
        habit.current = (habit.current + 1) % EPISODES
        habit.began[habit.current], habit.sizes[habit.current] = time, 0.0
    habit.last = habit.ended[habit.current] = time
    habit.sizes[habit.current] = max(habit.sizes[habit.current], size)
    repeats, largest = 0, 0.0
    for days in range(1, DAYS + 1):
        then, found = time - days * DAY, False
        for number in range(EPISODES):
            brief = habit.ended[number] - habit.began[number] <= LONGEST
            if brief and habit.began[number] - JITTER <= then <= habit.ended[number] + JITTER:
                found, largest = True, max(largest, habit.sizes[number])
        repeats += found
    return repeats >= REPEATS and size <= growth * largest
