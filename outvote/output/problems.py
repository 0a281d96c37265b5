"""The problems that a backtest or the workers found, for a person."""

from typing import TextIO

from detectors.core.durations import format_duration
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent
from detectors.problems.record import ProblemRecord
from outvote.output.event_lines import format_number
from outvote.output.printing import count, print_table

PROBLEMS_SHOWN = 20  # a screenful; --problems and the JSON have them all


def latest_events(events: list[ProblemEvent]) -> list[ProblemEvent]:
    """One for each problem, less those that were merged into another, in the order in which they opened."""
    latest = {event.problem: event for event in events}
    return [event for event in latest.values() if event.reason != "merged"]


def print_problems(events: list[ProblemEvent], file: TextIO) -> None:
    if not (problems := latest_events(events)):
        print("No problem: nobody would have been paged.\n", file=file)
        return
    pages = sum(problem.severity == "page" for problem in problems)
    kinds = f"{count(pages, 'page')} and {count(len(problems) - pages, 'notice')}"
    cut = f" The {PROBLEMS_SHOWN} strongest:" if len(problems) > PROBLEMS_SHOWN else ""
    print(f"{count(len(problems), 'problem')}: {kinds}.{cut}", file=file)
    strongest = sorted(problems, key=lambda each: (each.severity != "page", -each.score))[:PROBLEMS_SHOWN]
    rows = ((each.started, each.severity, _end(each), each.title) for each in problems if each in strongest)
    print_table(("started", "severity", "ended", "problem"), rows, file)
    print(file=file)


def print_recent(problems: list[ProblemEvent]) -> None:
    """The open ones come last, where a terminal leaves them in sight."""
    ordered = sorted(problems, key=lambda each: (not each.reason, not each.reason and each.severity == "page"))
    rows = ((each.problem, each.started, each.severity, _end(each), each.title) for each in ordered)
    print_table(("id", "started", "severity", "ended", "problem"), rows)


def print_record(record: ProblemRecord) -> None:
    course = ((each.timestamp, each.reason or each.event, each.severity, each.title) for each in record.events)
    print_table(("time", "event", "severity", "problem"), course)
    print()
    worst = (each.worst for each in record.series[:PROBLEMS_SHOWN])
    rows = (
        (each.kind, *(format_number(n, each.rate) for n in (each.value, each.expected)), each.series) for each in worst
    )
    print_table(("kind", "value", "expected", "series"), rows)
    if (more := max(record.latest.series_count, len(record.series)) - PROBLEMS_SHOWN) > 0:
        print(f"And {more:,} more.")


def _end(problem: ProblemEvent) -> str:
    if not problem.reason:
        return "still open"
    length = parse_iso(problem.timestamp) - parse_iso(problem.started)
    return f"{problem.reason.replace('_', ' ')} after {format_duration(length)}"
