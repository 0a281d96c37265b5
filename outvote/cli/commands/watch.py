"""`outvote watch`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count as counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from detectors.core.rules import glob
from detectors.core.timestamps import parse_iso
from outvote.cli.options import ConfigOption, KafkaOption
from outvote.cli.signals import stop_on_signals
from outvote.output.printing import note
from outvote.selection import Selection

if TYPE_CHECKING:
    from detectors.core.events import Event
    from detectors.problems.events import ProblemEvent

Show = Callable[[list[Any]], None]


def watch(
    problems: Annotated[bool, Option("--problems", help="Print problems, in place of each series' events.")] = False,
    match: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only where a series matches, or a title. May be repeated.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Start with the events from this time, or from so long ago, as in 2h.")
    ] = None,
    from_beginning: Annotated[bool, Option("--from-beginning", help="Start with the oldest event kept.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print each event as a line of JSON.")] = False,
    count: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many events.")] = None,
    idle: Annotated[float | None, Option(min=0, metavar="SECONDS", help="Stop after this long with no event.")] = None,
    topic: Annotated[str | None, Option(help="The topic to read.", show_default="that of the settings")] = None,
    kafka: KafkaOption = None,
    config: ConfigOption = None,
) -> None:
    """Print events as the workers publish them."""
    import asyncio

    from detectors.core.events import Event
    from detectors.problems.events import ProblemEvent
    from outvote.settings import load_settings
    from stream_app.kafka.event_consumer import follow

    settings, (start, _) = load_settings(config, kafka=kafka), Selection(since=since).span("UTC")
    settings.check()
    topic = topic or (settings.problems_topic if problems else settings.events_topic)
    kind: Any = ProblemEvent if problems else Event
    show, wanted = _print_json if as_json else _table_printer(problems), _filter(match, start)
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        asyncio.run(follow(settings, topic, kind, show, note, from_beginning or start is not None, count, idle, wanted))


def _filter(patterns: list[str] | None, start: int | None) -> Callable[["Event | ProblemEvent"], bool]:
    """Once a problem has matched, so do its later events, whose top series may be others."""
    from detectors.core.events import Event

    matches = glob(*patterns or ["*"])
    followed: set[str] = set()

    def wanted(event: "Event | ProblemEvent") -> bool:
        if isinstance(event, Event):
            matching = bool(matches(event.series))
        else:
            if any(map(matches, [event.title, *(each.series for each in event.top)])):
                followed.add(event.problem)
            matching = event.problem in followed
        return matching and (start is None or parse_iso(event.timestamp) >= start)

    return wanted


def _print_json(events: list[Any]) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
    sys.stdout.buffer.flush()


def _table_printer(problems: bool) -> Show:
    from rich.console import Console
    from rich.text import Text

    from outvote.output.event_lines import HEADING, PROBLEM_HEADING, event_line, problem_line

    console = Console(soft_wrap=True, highlight=False)
    calls = counter()

    def show(events: list[Any]) -> None:
        if not next(calls):
            console.print(PROBLEM_HEADING if problems else HEADING, style="bold")
        console.print(Text("\n").join(problem_line(each) if problems else event_line(each) for each in events))

    return show
