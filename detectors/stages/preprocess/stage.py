"""Preprocessing: place each point in time, take a counter's rate, and notice a flatline."""

import numpy as np

from detectors.core.points import Flags, Rows, Times, Values
from detectors.core.records import Records, record
from detectors.core.verdicts import Status
from detectors.jit import kernel
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.counters import take_value
from detectors.stages.preprocess.flatline import motion_of
from detectors.stages.preprocess.timeline import place_in_time

LARGEST = 1e150  # values are clipped here, so that their squares stay finite
RECENT = 32  # raw points kept per series, which bring a new model up to date


RECENT_POINTS = record(times=("i8", RECENT), values=("f8", RECENT), count="i8")
PREPROCESSED = record(value="f8", gap="f8", step="f8", sparsity="f8", status="u1", motion="u1", restart="?")


@kernel
def preprocess(
    timelines: Records, rows: Rows, times: Times, values: Values, counters: Flags, preprocessed: Records
) -> None:
    for i in range(len(rows)):
        prefetch(timelines, rows[ahead(rows, i)])
        timeline, point = timelines[rows[i]], preprocessed[i]
        point.value, point.restart = values[i], False
        point.status = place_in_time(timeline, point, times[i]) if np.isfinite(values[i]) else Status.MISSING.value
        if point.status == Status.SCORED:
            take_value(timeline, point, min(max(values[i], -LARGEST), LARGEST), counters[i])
        if point.status == Status.SCORED:
            point.motion = motion_of(timeline.flatline, point.value, timeline.points, timeline.step)
        point.step, point.sparsity = timeline.step, timeline.flatline.sparsity


@kernel
def record_recent(recents: Records, rows: Rows, times: Times, values: Values, preprocessed: Records) -> None:
    for i in range(len(rows)):
        if preprocessed[i].status <= Status.WARMING:
            recent = recents[rows[i]]
            recent.times[recent.count % RECENT], recent.values[recent.count % RECENT] = times[i], values[i]
            recent.count += 1
