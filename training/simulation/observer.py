"""Which disturbances a person would report. People differ, so each series gets an observer drawn at random."""

import numpy as np
from numpy.random import Generator

from detectors.core.points import Flags, Values
from training.simulation.draws import log_uniform
from training.simulation.faults import Disturbance

BARS = 0.8, 1.1  # the least size that is reported
BRIEF_BAR = 0.7  # is added to that bar, as a share, for a single point, and less for a few
CHART_SHARES = 0.03, 0.2  # of the chart's height: less is not seen
CHART_POINTS, LEAST_CHART_POINTS = 6000, 100  # up to the disturbance: whoever is on call does not know what comes next
RIVAL_SHARES = 1.0, 1.6  # of the peak of a rival, which is an earlier disturbance on the chart
RIVAL_RANKS = 1, 4  # the rival is one of the largest few: what is no larger looks like the series' habit
RIVAL_LENGTH = 0.3  # share of its length that a rival must have


def observe(random: Generator, values: Values, disturbances: list[Disturbance]) -> Flags:
    bar, chart_share, rival_share = (log_uniform(random, *each) for each in (BARS, CHART_SHARES, RIVAL_SHARES))
    labels, rank = np.zeros(len(values), bool), random.integers(*RIVAL_RANKS)
    starts, stops, peaks = np.array([(each.part.start, each.part.stop, each.peak) for each in disturbances]).T
    for each in disturbances:
        start, length = each.part.start, each.part.stop - each.part.start
        if each.size > bar * (1 + BRIEF_BAR / length):
            chart = np.sort(values[max(0, start - CHART_POINTS) : max(each.part.stop, LEAST_CHART_POINTS)])
            rivals = peaks[
                (start - CHART_POINTS < starts) & (starts <= start) & (stops - starts > RIVAL_LENGTH * length)
            ]
            rival = np.sort(rivals)[-1 - rank] if len(rivals) > rank else 0.0
            labels[each.part] |= each.peak > max(chart_share * (chart[-2] - chart[1]), rival_share * rival)
        labels[each.part] |= each.plain
    return labels
