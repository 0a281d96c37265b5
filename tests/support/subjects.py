"""Members fitted on a generated series, and what the engine makes of them."""

from functools import cache
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest
from msgspec.structs import replace

from detectors import pipeline
from detectors.core.points import Series
from detectors.core.rules import Policy, Rule, Rules
from detectors.engine import Engine
from detectors.members import ONLINE
from detectors.neural import NEEDS_TORCH
from detectors.state.store import SeriesState
from tests.support.shapes import PER_DAY, daily, days
from training.fitting import Hyperparameters, extract_features, fit, traces
from training.members import FITTED

NEURAL = [name for name, module in FITTED.items() if module.startswith("neural.")]
BRIEF = Hyperparameters(parameters={name: {"epochs": 1} for name in NEURAL})
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason=NEEDS_TORCH)


def _wave(count):
    """Its noise lingers a little, which gives the members that read a window something to learn."""
    times, noise = days(count), np.random.default_rng(0).normal(size=count * PER_DAY)
    return Series("s", times, 100 + 20 * daily(times) + np.convolve(noise, [1, 0.5, 0.25])[: len(times)])


PAST, LIVE = _wave(9)[: 7 * PER_DAY], _wave(9)[7 * PER_DAY :]


def policy(*names):
    return Policy(members=names)


@cache
def model(*names):
    return fit(PAST, policy(*names), BRIEF)


@cache
def history():
    return extract_features(PAST, model("residual"), Policy())


def engine(*names, trained=True):
    engine = Engine(Rules([Rule(members=names)]))
    if trained:
        engine.install(model(*names))
    return engine


def judge(engine, series):
    return engine.process(engine.rows([series.name]).repeat(len(series)), series.times, series.values)


def changed(series, start, values):
    copy = series.values.copy()
    copy[start : start + len(values)] = values
    return Series(series.name, series.times, copy)


def distances(member, series=PAST):
    """What the engine hands to calibration, as it goes through the series that `history` describes."""
    member, seen = ONLINE.get(member, member) if isinstance(member, str) else member, []
    state = SeriesState.of_one(replace(model("residual"), members=(member,), warm_state={}), Policy())
    with mock.patch.object(pipeline, "calibrate", lambda *arguments: seen.append(arguments[-2][:, 0].copy())):
        list(traces(state, series))
    return np.concatenate(seen)
