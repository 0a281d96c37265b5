"""What a holiday changes: the seasons are read on the quiet day of the week, plus what earlier holidays added to that.

Many holidays turn out to be ordinary days, or something between. So the share of that change which holds today is
estimated as the day goes on, by least squares on clipped errors, which a sudden outage barely moves.
"""

from detectors.core.calendars import weekday_of
from detectors.core.durations import DAY
from detectors.core.records import Record, record
from detectors.jit import Numbers, inline
from detectors.stages.baseline.hour_of_day import HOURS
from detectors.stages.baseline.seasonality import Moment, read_seasons
from detectors.stages.interpolation import blend, place

HOLIDAY_NOISE = 1.5  # times the usual, as its shape is known less well
PRIOR = 4.0  # squared spreads of change, for which the day is taken to be a whole holiday
MEMORY = 12.0  # points
STEP_SPREADS = 4.0

HOLIDAY = record(day="i8", lacking="f8", weight="f8", change="f8")
"""The day's number, the share of the change that it lacks, the squared spreads behind that, and the last change."""


@inline
def holiday_change(baseline: Record, numbers: Numbers, moment: Moment, offset: int, ordinary: float) -> float:
    """To the seasons of an ordinary day."""
    time, wall, calendar = moment
    on_quiet_day = time, wall + (baseline.quiet_day - weekday_of(wall + offset)) * DAY, calendar
    change = read_seasons(baseline, numbers, on_quiet_day, offset) - ordinary
    if baseline.holiday >= 0:
        hour, following, between = place((wall + offset) / DAY, HOURS)
        change += blend(numbers[baseline.holiday + hour], numbers[baseline.holiday + following], between)
    return change


@inline
def share_today(state: Record, day: int, change: float, shown: float, spread: float) -> float:
    """`shown` is the change that the point shows. It decides where the change steps, as it does for a job."""
    if day != state.day:
        state.day, state.lacking, state.weight, state.change = day, 0.0, PRIOR, 0.0
    stepped, state.change = abs(change - state.change) > max(abs(change) / 2, STEP_SPREADS * spread), change
    if stepped and abs(change) > STEP_SPREADS * spread:
        state.lacking = min(max(1 - shown / change, 0.0), 1.0)
    return 1 - state.lacking


@inline
def learn_share(state: Record, change: float, error: float) -> None:
    """Both are in spreads."""
    state.weight += change**2 - (state.weight - PRIOR) / MEMORY
    state.lacking = min(max(state.lacking - change * error / state.weight, 0.0), 1.0)
