"""A generated fleet of series with trained models, and the events that the engine gives for it."""

from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import Points, Series
from detectors.engine import Engine
from training.fitting import fit

START = 1_735_689_600_000  # the first of January 2025, where history ends and live points begin
STEP = 5 * MINUTE
HISTORY = 7 * DAY // STEP


def wave(steps, series, seed, spike_share=0.0):
    """Times and values, with a row per step and a column per series."""
    random = np.random.default_rng(seed)
    times = (START + STEP * np.asarray(steps))[:, None].repeat(series, axis=1)
    values = 50 + 20 * np.sin(2 * np.pi * times / DAY) + random.normal(0, 1, times.shape)
    return times, (values + 60 * (random.random(times.shape) < spike_share)).round(3)


@cache
def trained(seed=0):
    times, values = wave(range(-HISTORY, 0), 1, 1000 + seed)
    return fit(Series("any", times.ravel(), values.ravel()))


def model(series, seed=0, **changes):
    return replace(trained(seed), series=series, **changes)


def names(series):
    return [f'cpu{{host="web{number}"}}' for number in range(series)]


def live(series, steps, seed=0, spike_share=0.01):
    """Every series at each step in turn."""
    times, values = wave(range(steps), series, seed, spike_share)
    return Points(names(series), np.tile(np.arange(series, dtype=np.int32), steps), times.ravel(), values.ravel())


def messages(points):
    columns = points.series.tolist(), points.times.tolist(), points.values.tolist()
    return [
        msgspec.json.encode({"series": points.names[series], "timestamp": time, "value": value})
        for series, time, value in zip(*columns, strict=True)
    ]


def expected(*happenings):
    """The events of one engine that meets these points and models in turn. A series' name removes its model."""
    engine, events = Engine(), []
    for each in happenings:
        if isinstance(each, Points):
            rows = engine.rows(each.names)[each.series]
            events += engine.events(engine.process(rows, each.times, each.values))
        elif isinstance(each, str):
            engine.uninstall(each)
        else:
            engine.install(each)
    return by_series(msgspec.to_builtins(events))


def by_series(events):
    """Each series' events in order, less repeats and `silent` ones. A repeat must equal the first in every field."""
    first, series = {}, {}
    for event in events:
        if event["id"] not in first and event["kind"] != "silent":
            series.setdefault(event["series"], []).append(event)
        assert first.setdefault(event["id"], event) == event
    return series
