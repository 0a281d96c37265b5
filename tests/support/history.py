"""Generated history, and the command line run in this process, which spares each test the libraries' import."""

import signal

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from detectors.core.points import Points
from outvote.cli.app import app

START = 1_767_225_600  # seconds: the first of January 2026
STEP = 300
DAY = 288  # points


def daily(days=7, seed=0, step=STEP):
    """Seconds and values of a noisy daily wave around 50."""
    seconds = START + step * np.arange(days * 86_400 // step)
    noise = np.random.default_rng(seed).normal(0, 1, len(seconds))
    return seconds, np.round(50 + 20 * np.sin(2 * np.pi * seconds / 86_400) + noise, 3)


def long_frame(names=("web", "db"), days=7, spike_at=None):
    """With `spike_at`, the first series jumps by 60 at that row."""
    frames = []
    for seed, name in enumerate(names):
        seconds, values = daily(days, seed)
        if spike_at is not None and not seed:
            values[spike_at] += 60
        frames.append(pd.DataFrame({"series": name, "timestamp": seconds, "value": values}))
    return pd.concat(frames, ignore_index=True)


def points_of(frame):
    codes, names = pd.factorize(frame.series, sort=True)
    return Points(list(names), codes.astype(np.int32), frame.timestamp.to_numpy() * 1000, frame.value.to_numpy())


def outvote(*arguments, stdin=None, status=0):
    """An OutvoteError is raised rather than printed."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert result.exit_code == status, result.output
    return result
