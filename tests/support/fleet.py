"""A generated fleet of series with trained models, and the events that the engine gives for it."""

from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from detectors.core.durations import DAY, MINUTE
from detectors.core.names import keys_of
from detectors.core.points import Points, Series
from detectors.core.rules import Paging, Policy, Rules
from detectors.correlator import Correlator
from detectors.engine import Engine
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.groups.model import GroupModel
from training.fitting import fit
from training.groups.fitting import fit_groups, history_evidence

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


def names(series, per_host=1):
    metrics = ["cpu", *(f"load{number}" for number in range(1, per_host))]
    return [f'{metrics[number % per_host]}{{host="web{number // per_host}"}}' for number in range(series)]


@cache
def _first_host(per_host):
    times, values = wave(range(-HISTORY, 0), per_host, 2000)
    history = map(Series, names(per_host, per_host), times.T, values.T)
    evidence = {each.name: history_evidence(each, model(each.name), Policy()) for each in history}
    return fit_groups(evidence, Rules(), Paging())


def group_models(series, per_host):
    """The same relation and precedents for every host, and those of the cohorts and the fleet."""
    first, *others = _first_host(per_host)

    def of_host(number):
        def renamed(names):
            return tuple(name.replace('"web0"', f'"web{number}"') for name in names)

        relation = replace(first.relation, inputs=renamed(first.relation.inputs))
        return replace(first, name=renamed([first.name])[0], series=renamed(first.series), relation=relation)

    return [*map(of_host, range(series // per_host)), *others]


def live(series, steps, seed=0, spike_share=0.01, per_host=1):
    """Every series at each step in turn."""
    times, values = wave(range(steps), series, seed, spike_share)
    rows = np.tile(np.arange(series, dtype=np.int32), steps)
    return Points(names(series, per_host), rows, times.ravel(), values.ravel())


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
        elif not isinstance(each, GroupModel):
            engine.install(each)
    return by_series(msgspec.to_builtins(events))


def expected_problems(*happenings):
    """As `expected`, for the problem events of one engine and one correlator."""
    engine, correlator, events = Engine(), Correlator(Rules(), Paging()), []
    for each in happenings:
        if isinstance(each, Points):
            verdicts, keys = (
                engine.process(engine.rows(each.names)[each.series], each.times, each.values),
                keys_of(each.names),
            )
            gaps = np.where(verdicts.trained, engine.usual_gaps(verdicts.rows), UNTRAINED)
            correlator.fleet.admit(each.names)
            events += correlator.process(evidence_of(verdicts, keys[each.series], gaps))
        else:
            (correlator if isinstance(each, GroupModel) else engine).install(each)
    return by_problem(msgspec.to_builtins(events))


def by_problem(events):
    """Each problem's events in order, less repeats. A repeat must equal the first in every field."""
    first, problems = {}, {}
    for event in events:
        if event["id"] not in first:
            problems.setdefault(event["problem"], []).append(event)
        assert first.setdefault(event["id"], event) == event
    return problems


def by_series(events):
    """Each series' events in order, less repeats and `silent` ones. A repeat must equal the first in every field."""
    first, series = {}, {}
    for event in events:
        if event["id"] not in first and event["kind"] != "silent":
            series.setdefault(event["series"], []).append(event)
        assert first.setdefault(event["id"], event) == event
    return series
