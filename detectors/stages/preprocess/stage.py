"""Preprocessing: place each point in time, take a counter's rate, and notice a flatline."""

import numpy as np

from detectors.core.points import Declarations, Flags, Rows, Times, Values
from detectors.core.records import Records, record
from detectors.core.verdicts import Status
from detectors.jit import kernel
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.counters import pass_value, take_value
from detectors.stages.preprocess.flatline import Motion, motion_of
from detectors.stages.preprocess.timeline import may_start_model, place_in_time

LARGEST = 1e150  # values are clipped here, so that their squares stay finite
RECENT = 32  # raw points kept per series, which bring a new model up to date


RECENT_POINTS = record(times=("i8", RECENT), values=("f8", RECENT), count="i8")
PREPROCESSED = record(
    value="f8",  # to score: a rate per second for a counter and for a rising series
    reported="f8",  # the same, but a rising series' own value
    previous="f8",  # a rising series' value before this one
    quantum="f8",  # what a count of one adds to `value`, or 0 if the point is no whole number
    gap="f8",
    step="f8",
    sparsity="f8",
    still="f8",  # the time for which it has been on a flatline
    status="u1",
    motion="u1",
    rate="?",  # what is reported is a counter's rate
    rising="?",
    restart="?",  # the series has changed between values and rates, so all that it has learned is void
    rewound="?",  # its clock was ahead, and its time starts again at this point
)


@kernel
def preprocess(
    timelines: Records,
    named: Declarations,
    rows: Rows,
    times: Times,
    values: Values,
    declared: Declarations,
    received: Times,
    muted: Flags,
    points: Records,
) -> None:
    for i in range(len(rows)):
        prefetch(timelines, rows[ahead(rows, i)])
        timeline, point = timelines[rows[i]], points[i]
        point.value, point.reported, point.status = values[i], values[i], Status.MISSING.value
        if np.isfinite(values[i]):
            point.status = place_in_time(timeline, point, times[i], received[i])
        if point.status == Status.SCORED and (muted[i] or times[i] < timeline.settled_at):
            pass_value(timeline, point, min(max(values[i], -LARGEST), LARGEST))
            point.status, point.value = Status.MUTED.value if muted[i] else Status.WARMING.value, np.nan
            point.motion = Motion.IDLE.value
        if point.status == Status.SCORED:
            take_value(timeline, point, min(max(values[i], -LARGEST), LARGEST), declared[i], named[rows[i]])
        if point.status == Status.SCORED:
            point.motion = motion_of(timeline.flatline, point.value, timeline.points, timeline.step)
        point.step, point.sparsity = timeline.step, timeline.flatline.sparsity
        point.still = timeline.flatline.run * timeline.step


@kernel
def record_recent(recents: Records, rows: Rows, times: Times, values: Values, points: Records) -> None:
    """Keep each series' latest raw points. A late point for a step that is among them counts as repeated."""
    for i in range(len(rows)):
        recent, point = recents[rows[i]], points[i]
        if point.rewound:
            recent.count = 0
        if point.status <= Status.WARMING:
            recent.times[recent.count % RECENT], recent.values[recent.count % RECENT] = times[i], values[i]
            recent.count += 1
        elif point.status == Status.LATE:
            for number in range(min(recent.count, RECENT)):
                if abs(recent.times[number] - times[i]) < point.step / 2:
                    point.status = Status.REPEATED.value


@kernel
def find_switches(
    timelines: Records, trained_until: Times, rows: Rows, times: Times, values: Values, received: Times, at: Times
) -> None:
    """By row, set `at` to the position of the point at which its waiting model takes over. `timelines` is a copy."""
    scratch = np.zeros(1, PREPROCESSED)[0]
    for i in range(len(rows)):
        row = rows[i]
        if at[row] < 0 and may_start_model(timelines[row], times[i], trained_until[row]):
            at[row] = i
        elif at[row] < 0 and np.isfinite(values[i]):
            place_in_time(timelines[row], scratch, times[i], received[i])
