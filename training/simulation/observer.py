"""Which disturbances a person would report. People differ, so each series gets an observer drawn at random."""

import numpy as np
from numpy.random import Generator

from detectors.core.points import Flags, Values
from training.simulation.draws import log_uniform
from training.simulation.faults import Disturbance

BARS = 1.0, 2.0  # the least size that is reported
BRIEF_BAR = 1.0  # is added to that bar, as a share, for a single point, and less for a few
CHART_SHARES = 0.05, 0.3  # of the chart's height: less is not seen
CHART_POINTS = 3000  # on either side
CLIPPED_POINTS = 1  # that a chart may leave off at each end


def observe(random: Generator, values: Values, disturbances: list[Disturbance]) -> Flags:
    labels, bar, share = np.zeros(len(values), bool), log_uniform(random, *BARS), log_uniform(random, *CHART_SHARES)
    for each in disturbances:
        start, length = each.part.start, each.part.stop - each.part.start
        if each.plain or each.size > bar * (1 + BRIEF_BAR / length):
            chart = np.sort(values[max(0, start - CHART_POINTS) : start + CHART_POINTS])
            height = chart[-1 - CLIPPED_POINTS] - chart[CLIPPED_POINTS]
            labels[each.part] |= each.plain or each.peak > share * height
    return labels
