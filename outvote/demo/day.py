"""The day that the demo shows, and the history that it trains on."""

from dataclasses import dataclass, replace

from detectors.core.durations import DAY, MINUTE, WEEK
from detectors.core.points import Points
from outvote.demo.faults import FAULTS, Planted, plant
from outvote.demo.shop import OPENING, normal_metrics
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


def last_wednesday() -> Day:
    """The dates are recent, and the values are the same in every run."""
    first = OPENING + HISTORY
    shift = (now() - DAY - first) // WEEK * WEEK
    history, live = normal_metrics(OPENING, first), normal_metrics(first, first + DAY)
    history, live = (replace(points, times=points.times + shift) for points in (history, live))
    planted = [Planted(fault, first + shift + FIRST_FAULT + turn * FAULT_EVERY) for turn, fault in enumerate(FAULTS)]
    return Day(first + shift, history, plant(live, planted), planted)
