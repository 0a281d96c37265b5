"""A batch of points on its way through the stages."""

from dataclasses import dataclass

import numpy as np

from detectors.admission import ADMITTED, admit
from detectors.clocks import Clock, read_clock
from detectors.compiled import Records
from detectors.fleet import Fleet
from detectors.judging import JUDGED, judge
from detectors.points import Flags, Rows, Times, Values
from detectors.scoring import score_members
from detectors.verdicts import Verdicts
from detectors.views import OBSERVED, observe


@dataclass(frozen=True)
class Trace:
    """What each stage made of each point."""

    admitted: Records
    observed: Records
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
            lineups=list(fleet.lineups),
            **{name: self.judged[name] for name in JUDGED.names or ()},
        )


def run_stages(fleet: Fleet, rows: Rows, times: Times, values: Values, counters: Flags) -> Trace:
    admitted = np.zeros(len(rows), ADMITTED)
    admit(fleet.timelines, rows, times, values, counters, admitted)

    observed = np.zeros(len(rows), OBSERVED)
    wall, calendar = _read_clocks(fleet, rows, times)
    observe(fleet.baselines, fleet.pool.numbers, fleet.memories, rows, times, wall, calendar, admitted, observed)

    scores = np.zeros((len(rows), fleet.seats.shape[1]))
    score_members(fleet.seats, fleet.counts, fleet.pool.numbers, rows, admitted, observed, scores)

    judged = np.zeros(len(rows), JUDGED)
    standing = fleet.terms, fleet.seats, fleet.counts, fleet.tails, fleet.experiences, fleet.incidents
    judge(*standing, rows, times, admitted, observed, scores, judged)
    return Trace(admitted, observed, scores, judged)


def _read_clocks(fleet: Fleet, rows: Rows, times: Times) -> tuple[Times, Times]:
    """Each point's time on its series' wall clock and calendar."""
    if len(fleet.calendars) == 1:
        return times, times
    wall, calendar, used = times.copy(), times.copy(), fleet.sources["calendar"][rows]
    for (zone, clock), number in list(fleet.calendars.items())[1:]:
        chosen = used == number
        wall[chosen] = read_clock(Clock.WALL, times[chosen], zone)
        if clock:
            calendar[chosen] = read_clock(clock, times[chosen], zone)
    return wall, calendar
