"""One labelled series from a seed: a step, a history, a kind of metric and its faults, all drawn at random."""

import numpy as np

from detectors.core.durations import DAY, HOUR, MINUTE, SECOND, WEEK
from detectors.core.points import Series
from training.evaluation.labelled import Labelled
from training.simulation.draws import chance, log_uniform
from training.simulation.faults import plant
from training.simulation.metrics import KINDS, add_jobs, add_moods, add_oddities
from training.simulation.observer import observe

STEPS = {SECOND: 0.04, 15 * SECOND: 0.05, MINUTE: 0.2, 5 * MINUTE: 0.34, 15 * MINUTE: 0.07, HOUR: 0.23, DAY: 0.07}
"""With the share of the series that have each."""
FIRST_START = 1_700_000_000_000 // DAY * DAY
SHORTEST_HISTORY, LONGEST_HISTORY = 28, 15_000  # points
BLIPS = 0.0005, 0.008  # per point, on a series that has any
MOST_FAULTS = 0.025  # per point
FIRST_FAULT = 40  # points: nobody can tell one earlier


def simulate(seed: int) -> Labelled:
    random = np.random.default_rng(seed)
    step = int(random.choice(list(STEPS), p=list(STEPS.values())))
    longest = min(LONGEST_HISTORY, max(6 * WEEK // step, 600))
    shortest = np.clip(DAY // step, SHORTEST_HISTORY, 500) if chance(random, 0.5) else longest / 5
    history = round(log_uniform(random, shortest, longest))
    live = round(np.clip(log_uniform(random, 5, 25) * DAY / step, log_uniform(random, 100, 1200), 8000))
    times = FIRST_START + (random.integers(WEEK * 50 // step) + np.arange(history + live)) * step

    metric = list(KINDS)[random.choice(len(KINDS), p=list(KINDS.values()))](random, times, step)
    if chance(random, 0.2):
        add_jobs(random, metric, times, step)
    lowest = metric.values.min()
    if chance(random, 0.2):
        add_oddities(random, metric)
    if chance(random, 0.35) and not metric.whole:
        add_moods(random, metric)
    metric.values = np.maximum(metric.values, 0) if lowest >= 0 else metric.values
    per_point = min(log_uniform(random, 1.5, 24) / live, MOST_FAULTS)
    starts = np.flatnonzero(random.random(len(times)) < per_point)
    starts = starts[starts >= (FIRST_FAULT if chance(random, 0.6) else history)]
    blips = np.flatnonzero(random.random(len(times)) < log_uniform(random, *BLIPS) * chance(random, 0.7))
    disturbances = plant(random, metric, step, starts.tolist(), blips.tolist())
    labels = observe(random, metric.values, disturbances)

    values = metric.values.round() if metric.whole else metric.values
    if not metric.whole and chance(random, 0.12):  # a coarse sensor
        grain = np.median(np.abs(values - metric.usual)) * log_uniform(random, 0.3, 2) or 1.0
        values = (values / grain).round() * grain
    if chance(random, 0.12):  # standardised, or with no natural zero
        values = values - values.mean()
    return Labelled(Series(f"simulated{seed}", times, values), labels, history)
