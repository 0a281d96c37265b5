"""Turning what the correlator has done, and how it stands, into metrics."""

from collections import Counter
from typing import get_args

from detectors.problems.events import Severity
from stream_app.correlate.correlation import Correlation, Output
from stream_app.monitoring import metrics


def count(out: Output) -> None:
    """Call once the events have been acknowledged."""
    metrics.EVIDENCE.inc(out.points)
    for event in out.events:
        metrics.PROBLEM_EVENTS.labels(event.event, event.severity).inc()


def publish(correlation: Correlation | None, cap: int) -> None:
    """Belongs in the correlate stage's executor. A worker that does not run the correlator shows zeros."""
    problems = correlation.correlator.open_problems if correlation else []
    severities = Counter(problem.severity for problem in problems)
    for severity in get_args(Severity):
        metrics.OPEN_PROBLEMS.labels(severity).set(severities[severity])
    metrics.PROBLEM_OPEN.clear()
    for problem in sorted(problems, key=lambda each: (each.severity != "page", each.started))[:cap]:
        metrics.PROBLEM_OPEN.labels(problem.problem, problem.severity, problem.title).set(problem.series_count)
    state = correlation.correlator.fleet.state[0] if correlation else None
    metrics.GROUPS.set(0 if state is None else state["groups"])
    metrics.PAGE_BAR.set(0 if state is None else state["bar"]["level"])
    metrics.HELD_EVIDENCE.set(len(correlation.buffer) if correlation else 0)
