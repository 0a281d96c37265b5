"""A batch of points on its way through the stages."""

from dataclasses import dataclass

import numpy as np

from detectors.core.calendars import Clock, read_clock
from detectors.core.points import Flags, Rows, Times, Values
from detectors.core.verdicts import COLUMNS, Verdicts
from detectors.jit import Records
from detectors.members import View
from detectors.stages.baseline.stage import EXPECTED, expect
from detectors.stages.calibration.stage import WIDTHS, calibrate
from detectors.stages.decision.classify import JUDGED
from detectors.stages.decision.stage import vote
from detectors.stages.incidents import follow
from detectors.stages.preprocess.stage import ADMITTED, admit
from detectors.stages.scoring.stage import score_members
from detectors.stages.scoring.window_stage import score_windows
from detectors.stages.views import observe
from detectors.state.store import Fleet

_JUDGED_COLUMNS = [name for name in COLUMNS if name in (JUDGED.names or ())]


@dataclass(slots=True)
class Trace:
    """What each stage made of each point."""

    admitted: Records
    expected: Records
    views: Values
    member_scores: Values  # calibrated, a column per seat
    judged: Records

    def verdicts(self, fleet: Fleet, rows: Rows, times: Times) -> Verdicts:
        return Verdicts(
            rows=rows,
            times=times,
            status=self.admitted["status"],
            value=self.admitted["value"],
            version=fleet.sources["version"][rows],
            lineup=fleet.sources["lineup"][rows],
            lineups=list(fleet.stock.lineups),
            **{name: self.judged[name] for name in _JUDGED_COLUMNS},
        )


def run_stages(fleet: Fleet, rows: Rows, times: Times, values: Values, counters: Flags) -> Trace:
    size, numbers = len(rows), fleet.stock.pool.numbers
    admitted, expected, judged = np.zeros(size, ADMITTED), np.zeros(size, EXPECTED), np.zeros(size, JUDGED)
    views, scores, bands = np.zeros((size, len(View))), np.zeros((size, fleet.seats.shape[1])), np.zeros(size, WIDTHS)
    wall, calendar = _read_clocks(fleet, rows, times)
    lineups = fleet.seats, fleet.counts

    admit(fleet.timelines, rows, times, values, counters, admitted)
    expect(fleet.baselines, numbers, fleet.adaptations, rows, times, wall, calendar, admitted, expected)
    observe(fleet.pasts, rows, admitted, expected, views)
    score_members(*lineups, numbers, fleet.biases, rows, admitted, expected, views, scores)
    if fleet.rings:
        score_windows(fleet, rows, admitted, expected, views, scores)
    calibrate(fleet.terms, *lineups, fleet.experiences, fleet.gauges, fleet.tails, rows, admitted, scores, bands)
    vote(fleet.terms, *lineups, fleet.cautions, rows, admitted, expected, scores, bands, judged)
    follow(fleet.terms, fleet.incidents, rows, times, admitted, expected, judged)
    return Trace(admitted, expected, views, scores, judged)


def _read_clocks(fleet: Fleet, rows: Rows, times: Times) -> tuple[Times, Times]:
    """Each point's time on its series' wall clock and calendar."""
    if len(fleet.stock.calendars) == 1:
        return times, times
    wall, calendar, used = times.copy(), times.copy(), fleet.sources["calendar"][rows]
    for (zone, clock), number in list(fleet.stock.calendars.items())[1:]:
        chosen = used == number
        wall[chosen] = read_clock(Clock.WALL, times[chosen], zone)
        if clock:
            calendar[chosen] = read_clock(clock, times[chosen], zone)
    return wall, calendar
