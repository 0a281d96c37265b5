"""The problem events that the stream would have published in a backtest."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from detectors.core.names import keys_of
from detectors.core.rules import Paging
from detectors.correlator import Correlator
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.problems.events import ProblemEvent
from detectors.problems.record import ProblemRecord
from training.evaluation.backtest import POINTS_AT_ONCE, Backtest
from training.evaluation.output import STANDARD_OUTPUT


def find_problems(backtest: Backtest, paging: Paging) -> list[ProblemEvent]:
    return correlate(backtest, paging)[0]


def correlate(backtest: Backtest, paging: Paging) -> tuple[list[ProblemEvent], Iterator[ProblemRecord]]:
    """The events, and each problem in full."""
    correlator, names, verdicts = Correlator(backtest.rules, paging), backtest.points.names, backtest.verdicts
    correlator.fleet.admit(names)
    correlator.fleet.answers.set(backtest.answers)
    for model in backtest.groups:
        correlator.install(model, backtest.in_sample)
    keys, events, start = keys_of(names), [], 0
    gaps = np.array([backtest.models[name].usual_gap if name in backtest.models else 0 for name in names])
    while start < len(verdicts):
        next_second = (verdicts.times[min(start + POINTS_AT_ONCE, len(verdicts)) - 1] // SECOND + 1) * SECOND
        part = verdicts[start : int(np.searchsorted(verdicts.times, next_second))]
        events += correlator.process(
            evidence_of(part, keys[part.rows], np.where(part.trained, gaps[part.rows], UNTRAINED))
        )
        start += len(part)
    return events, correlator.changed_records()


def write_problems(events: list[ProblemEvent], path: Path) -> None:
    """A line of JSON for each."""
    lines = msgspec.json.Encoder().encode_lines(events)
    if str(path) == STANDARD_OUTPUT:
        sys.stdout.buffer.write(lines)
        return
    try:
        path.write_bytes(lines)
    except OSError as error:
        raise OutvoteError(f"cannot write {path}: {error.strerror}") from None
