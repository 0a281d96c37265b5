"""The bar: the strength at which any pool pages, set so that the whole fleet keeps one false-page budget.

It is the higher of two. One grows with the fleet's size. The other comes from the fleet's own past: the strongest
evidence of each half hour is kept, and the tail is extrapolated from levels so frequent that outages cannot move them.
"""

import numpy as np

from detectors.core.durations import DAY, MINUTE, WEEK
from detectors.core.points import NEVER
from detectors.core.records import Record, record, starting_at
from detectors.jit import inline

SIZE_GAIN = 0.03  # for each e-fold of groups, and of the budget beyond a week
GROUP_SERIES = 40  # a larger group counts as several
WINDOW = 30 * MINUTE
DAY_WINDOWS, WINDOWS, LEAST_DAYS = DAY // WINDOW, 2 * WEEK // WINDOW, 2
FREQUENT, VERY_FREQUENT = 7, 19  # windows a day
HIGHEST = 4.0  # overwhelming evidence pages in the noisiest of fleets
UNTOLD = -1.0  # in place of a strength that the bar is not to learn from

LEARNED = record(windows="i8", peaks=("f4", WINDOWS))
BAR = record(
    learned=LEARNED,
    level=starting_at(1.0, "f8"),
    from_size=starting_at(1.0, "f8"),
    from_past="f8",
    window=starting_at(NEVER, "i8"),
    peak=starting_at(UNTOLD, "f4"),  # of the current window
)


@inline
def set_bar(bar: Record, clock: int, groups: int, series: float, budget: float) -> None:
    """`budget` is in milliseconds for each false page."""
    if clock // WINDOW != bar.window:
        learned = bar.learned
        if bar.peak >= 0:
            learned.peaks[learned.windows % WINDOWS] = bar.peak
            learned.windows += 1
        bar.window, bar.peak, bar.from_past = clock // WINDOW, UNTOLD, _extrapolated(learned, budget)
    bar.from_size = 1 + SIZE_GAIN * np.log(max(groups, series / GROUP_SERIES, 1.0) * budget / WEEK)
    bar.level = min(max(bar.from_size, bar.from_past), HIGHEST)


@inline
def _extrapolated(learned: Record, budget: float) -> float:
    """The level that a normal tail through the median day's two frequent levels reaches once in `budget`."""
    days = min(learned.windows, WINDOWS) // DAY_WINDOWS
    if days < LEAST_DAYS:
        return 0.0
    uppers, lowers = np.empty(days), np.empty(days)
    for day in range(days):
        peaks = np.sort(learned.peaks[(learned.windows - 1 - day * DAY_WINDOWS - np.arange(DAY_WINDOWS)) % WINDOWS])
        uppers[day], lowers[day] = peaks[-FREQUENT], peaks[-VERY_FREQUENT]
    upper, lower = np.sort(uppers)[(days - 1) // 2], np.sort(lowers)[(days - 1) // 2]
    slope = (upper**2 - lower**2) / np.log(VERY_FREQUENT / FREQUENT)
    return np.sqrt(max(upper**2 + slope * np.log(FREQUENT * budget / DAY), 0.0))
