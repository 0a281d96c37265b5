"""Reading a model's stored trend and seasons by time."""

from detectors.core.calendars import Clock
from detectors.core.records import Record, record
from detectors.jit import Numbers, inline
from detectors.model import MAX_SEASONS
from detectors.stages.interpolation import blend, place

BASELINE = record(
    centre="f8",
    unit="f8",
    origin="i8",
    slope="f8",
    holdout_ratio="f8",
    extreme="f8",
    fitted_until="i8",
    power="f8",  # the mean square of the seasons
    proportion="f8",
    mean="f8",
    weekday_spreads=("f4", 7),
    period=("f8", MAX_SEASONS),
    phase=("i8", MAX_SEASONS),
    start=("i8", MAX_SEASONS),
    bins=("i4", MAX_SEASONS),
    clock=("u1", MAX_SEASONS),
    seasons="u1",
    quiet_day="u1",  # the weekday that a holiday is expected to be like
    holiday="i8",  # where the hours of its own profile start in the pool, or -1
)
Moment = tuple[int, int, int]
"""A point's time on the absolute clock, the wall clock and the calendar."""


@inline
def read_seasons(baseline: Record, numbers: Numbers, moment: Moment, offset: int) -> float:
    total = 0.0
    for season in range(baseline.seasons):
        below, above, between = find_bins(baseline, season, moment, offset)
        total += blend(numbers[below], numbers[above], between)
    return total


@inline
def find_bins(baseline: Record, season: int, moment: Moment, offset: int) -> tuple[int, int, float]:
    (time, wall, calendar), clock, start = moment, baseline.clock[season], baseline.start[season]
    shown = time if clock == Clock.ABSOLUTE else wall + offset if clock == Clock.WALL else calendar
    below, above, between = place((shown - baseline.phase[season]) / baseline.period[season], baseline.bins[season])
    return start + below, start + above, between
