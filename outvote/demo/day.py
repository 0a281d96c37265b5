"""The day that the demo shows, and the history that it trains on."""

from dataclasses import dataclass

from detectors.core.durations import DAY, MINUTE, WEEK
from detectors.core.points import Points
from outvote.demo.faults import FAULTS, Planted, plant
from outvote.demo.shop import OPENING, STEP, normal_metrics
from stream_app.clock import now

# Three of each weekday show the weekly season, and end on a Tuesday.
HISTORY = 3 * WEEK + 2 * DAY
# From the small hours to the evening, and never on the hour.
FIRST_FAULT = 205 * MINUTE
FAULT_EVERY = 127 * MINUTE


@dataclass(frozen=True)
class Day:
    start: int
    history: Points
    live: Points
    planted: list[Planted]

    @property
    def shift(self) -> int:
        """From the shop's own times to those that are sent."""
        return self.start - OPENING - HISTORY


def last_wednesday() -> Day:
    """The dates are recent, and the values are the same in every run."""
    first = OPENING + HISTORY
    shift = (now() - DAY - first) // WEEK * WEEK
    start = first + shift
    history, live = normal_metrics(start - HISTORY, start, shift), normal_metrics(start, start + DAY, shift)
    planted = _faults_from(start)
    return Day(start, history, plant(live, planted), planted)


def up_to_now(day: Day) -> Points:
    """What followed the day, with its faults once more in the last 24 hours."""
    start = day.start + DAY
    stop = max(now() // STEP * STEP, start + STEP)
    points = normal_metrics(start, stop, day.shift)
    planted = [each for each in _faults_from(stop - DAY) if each.start >= start]
    return plant(points, planted)


def _faults_from(start: int) -> list[Planted]:
    return [Planted(fault, start + FIRST_FAULT + turn * FAULT_EVERY) for turn, fault in enumerate(FAULTS)]
