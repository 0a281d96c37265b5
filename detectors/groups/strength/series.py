"""What the correlator keeps of one series, and the parts that it adds to its pools."""

from enum import IntEnum

import numpy as np

from detectors.core.points import NEVER
from detectors.core.records import record, starting_at
from detectors.groups.strength.precedent import PRECEDENT
from detectors.groups.strength.probation import PROBATION


class Part(IntEnum):
    """What a pool sums over its series."""

    ACTIVE = 0
    LOG_STEP = 1
    NOVELTY = 2  # the residual against its precedent
    JUMP = 3  # the value's distance from its last few, in ranges
    SURPRISE = 4  # the same for the residual
    LEANING = 5
    ALARMING = 6
    FAR = 7
    INVOLVED = 8
    TRUSTED = 9  # the part above, times the series' trust
    ALWAYS_PAGE = 10
    NEVER_PAGE = 11
    NEWLY_SILENT = 12
    BORN_ALARMING = 13  # counts in a cohort only


PARTS = len(Part)
UNIT = 2**16  # parts are whole multiples of 1 / UNIT, so that their sums do not depend on the order of the series

BLIP = 3  # points

_TIME = starting_at(NEVER, "i8")
LEARNED = record(
    points="i8",  # that were scored
    began=_TIME,
    step="f8",
    low="f8",
    high="f8",
    spread="f8",
    size=PRECEDENT,  # of the residual
    lean=PRECEDENT,
    distance=PRECEDENT,
    longest_pause="f4",  # which may have been an outage
    usual_pause="f4",  # the second longest
)
"""What a series has learned, and what training passes on."""
SIGNALS = record(
    learned=LEARNED,
    probation=PROBATION,
    parts=("i4", PARTS),
    time=_TIME,  # the latest point, from here to `rate`
    value="f8",
    residual="f8",
    score="f4",
    usual_gap="f4",
    kind="u1",
    rate="?",
    muted="?",
    presence="u1",
    block_points="u1",
    local_mean=starting_at(np.nan, "f8"),
    local_residual="f8",
    alarm="f4",  # the score, if the point itself is off
    sizes=("f4", BLIP),  # of the residuals before
    last_lean="f4",
    lean="f4",  # the mean of the residuals that stay on one side, on a logarithmic scale
    distance="f4",  # their mean size
    far_points="f4",
    involvement="f4",  # how much the series has to do with any trouble in its pools
    lasting="f4",  # the same, without what a single point can do
    stale_at=_TIME,  # the time of its latest stale marker
    since=_TIME,  # when it became involved
    displaced=_TIME,  # when it was left at a new normal
    former="f8",  # what was expected before that
    heard=_TIME,  # by the fleet's clock
    overdue_at=_TIME,
)
WATCH = record(
    least_absolute="f8",
    least_relative="f8",
    above="f8",
    below="f8",
    duration="i8",
    silent_after="i8",  # steps, or -1 for the deployment's
    up="?",
    down="?",
    always_page="?",
    never_page="?",
)
"""A series' rules."""
