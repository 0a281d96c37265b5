"""The incidents and pages that came back from Kafka, beside what was planted."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from detectors.core.durations import format_duration
from detectors.core.events import Event, rfc3339
from detectors.core.rules import glob
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent
from outvote.demo.faults import Planted
from outvote.demo.vitals import Vitals
from outvote.output.event_lines import format_number, format_votes
from outvote.output.printing import count


class Board:
    def __init__(self, planted: Sequence[Planted], start: int) -> None:
        self.planted = planted
        self.now = start
        """The time of the latest points sent."""
        self.finished = False
        self.vitals = Vitals()
        self._openings: dict[str, Event] = {}
        self._resolved: set[str] = set()
        self.pages: dict[str, ProblemEvent] = {}

    def record(self, event: Event | ProblemEvent) -> None:
        if isinstance(event, ProblemEvent):
            if event.severity == "page":
                self.pages.setdefault(event.problem, event)
        elif event.event == "opened":
            self._openings[event.incident] = event
        elif event.event == "resolved":
            self._resolved.add(event.incident)

    def catch_of(self, planted: Planted) -> Event | None:
        """The first incident that opened on the fault's series while the fault lasted."""
        return next((event for event in self._openings.values() if _is_during(event, planted)), None)

    def pages_of(self, planted: Planted) -> list[ProblemEvent]:
        """No fault is one of silence."""
        return [page for page in self.pages.values() if _is_during(page, planted) and page.top[0].kind != "silent"]

    def missed(self) -> list[Planted]:
        return [
            one for one in self.planted if not (len(self.pages_of(one)) == 1 if one.fault.pages else self.catch_of(one))
        ]

    def unplanted(self) -> list[Event]:
        return [event for event in self._openings.values() if not any(_is_during(event, one) for one in self.planted)]

    def __rich__(self) -> Group:
        table = Table("At", "Planted", "Came back", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column(_two_lines("Value", "expected"), justify="right")
        for time, *cells in sorted(self._rows(), key=lambda row: row[0]):
            table.add_row(_clock(time), *cells)
        return Group(Text(), table, Text(f"\nThe shop's clock says {_clock(self.now)}."), Text(str(self.vitals)))

    def _rows(self) -> Iterator[tuple]:
        for planted in self.planted:
            subject = _two_lines(planted.fault.story, planted.fault.series)
            if planted.fault.pages and (pages := self.pages_of(planted)):
                verdict = _two_lines(f"{count(len(pages), 'page')}, {_delay(pages[0], planted)}", pages[0].title)
                verdict.stylize("bold magenta")
                worst = pages[0].top[0]
                yield planted.start, subject, verdict, _two_lines(*map(format_number, (worst.value, worst.expected)))
            elif not planted.fault.pages and (event := self.catch_of(planted)):
                yield planted.start, subject, *self._cells(event, _delay(event, planted))
            elif self.finished:
                yield planted.start, subject, Text("missed", "bold red")
            else:
                yield planted.start, subject, Text("under way" if self.now >= planted.start else "to come", "dim")
        for event in self.unplanted():
            yield parse_iso(event.timestamp), _two_lines("(nothing)", event.series), *self._cells(event, "unplanted")

    def _cells(self, event: Event, when: str) -> tuple[Text, Text]:
        state, style = ("resolved", "green") if event.incident in self._resolved else ("open", "bold red")
        verdict = _two_lines(f"{event.kind}, {when}", f"{format_votes(event)} votes, {state}")
        verdict.stylize(style)
        return verdict, _two_lines(format_number(event.value, event.rate), format_number(event.expected, event.rate))


def _two_lines(first: str, second: str) -> Text:
    return Text.assemble(first, "\n", (second, "dim"))


def _delay(event: Event | ProblemEvent, planted: Planted) -> str:
    delay = parse_iso(event.timestamp) - planted.start
    return f"after {format_duration(delay)}" if delay else "at once"


def _is_during(event: Event | ProblemEvent, planted: Planted) -> bool:
    series = event.series if isinstance(event, Event) else event.top[0].series
    return bool(glob(planted.fault.series)(series)) and planted.start <= parse_iso(event.timestamp) < planted.stop


def _clock(time: int) -> str:
    return rfc3339(time)[11:16]
