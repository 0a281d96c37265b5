"""Events as rows of a table that is printed as they arrive."""

from rich.text import Text

from detectors.core.events import Event
from detectors.problems.events import ProblemEvent
from outvote.output.printing import PER_SECOND, printable

EVENT_STYLES = {"opened": "bold red", "escalated": "bold magenta", "resolved": "green", "flagged": "yellow"}

# Fixed widths, as the rows to come cannot be measured. The series is last, as it can be of any length.
_ROW = "{:<19}  {:<9}  {:<7}  {:>9}  {:>9}  {:>6}  {:>5}  {}"
HEADING = _ROW.format("time (UTC)", "event", "kind", "value", "expected", "score", "votes", "series")
_PROBLEM_ROW = "{:<19}  {:<10}  {:<8}  {:>7}  {}"
PROBLEM_HEADING = _PROBLEM_ROW.format("time (UTC)", "event", "severity", "series", "problem")


def event_line(event: Event) -> Text:
    time = event.timestamp[:19].replace("T", " ")
    value, expected = (format_number(number, event.rate) for number in (event.value, event.expected))
    measures = value, expected, f"{event.score:.3g}", format_votes(event)
    line = Text(printable(_ROW.format(time, event.event, event.kind, *measures, event.series)))
    line.stylize(EVENT_STYLES.get(event.event, ""), len(time), len(time) + 2 + len(event.event))
    return line


def problem_line(event: ProblemEvent) -> Text:
    time, change = event.timestamp[:19].replace("T", " "), (event.reason or event.event).replace("_", " ")
    line = Text(printable(_PROBLEM_ROW.format(time, change, event.severity, f"{event.series_count:,}", event.title)))
    style = EVENT_STYLES["resolved" if event.reason else "opened" if event.severity == "page" else "flagged"]
    line.stylize(style, len(time), PROBLEM_HEADING.index("series"))
    return line


def format_number(number: float | None, rate: bool = False) -> str:
    """
    >>> [format_number(number) for number in (12.3456, 86400.2, 3.2e12, None)]
    ['12.35', '86,400', '3.2e+12', '-']
    >>> format_number(0.5, rate=True)
    '0.5/s'
    """
    if number is None:
        return "-"
    return (f"{number:,.0f}" if 1e3 <= abs(number) < 1e7 else f"{number:.4g}") + PER_SECOND * rate


def format_votes(event: Event) -> str:
    return f"{sum(event.votes.values())}/{len(event.votes)}" if event.votes else "-"
