"""`outvote watch`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count as counter
from typing import TYPE_CHECKING, Annotated

from typer import Option

from outvote.cli.options import ConfigOption, KafkaOption
from outvote.cli.signals import stop_on_signals
from outvote.output.printing import note

if TYPE_CHECKING:
    from detectors.core.events import Event

Show = Callable[[list["Event"]], None]


def watch(
    from_beginning: Annotated[bool, Option("--from-beginning", help="Start with the oldest event kept.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print each event as a line of JSON.")] = False,
    count: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many events.")] = None,
    idle: Annotated[float | None, Option(min=0, metavar="SECONDS", help="Stop after this long with no event.")] = None,
    topic: Annotated[str | None, Option(help="The topic to read.", show_default="the topic for events")] = None,
    kafka: KafkaOption = None,
    config: ConfigOption = None,
) -> None:
    """Print events as the workers publish them."""
    import asyncio

    from outvote.settings import load_settings
    from stream_app.kafka.event_consumer import follow

    settings = load_settings(config, kafka=kafka)
    settings.check()
    show = _print_json if as_json else _table_printer()
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        asyncio.run(follow(settings, topic or settings.events_topic, show, note, from_beginning, count, idle))


def _print_json(events: list["Event"]) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
    sys.stdout.buffer.flush()


def _table_printer() -> Show:
    from rich.console import Console
    from rich.text import Text

    from outvote.output.event_lines import HEADING, event_line

    console = Console(soft_wrap=True, highlight=False)
    calls = counter()

    def show(events: list["Event"]) -> None:
        if not next(calls):
            console.print(HEADING, style="bold")
        console.print(Text("\n").join(map(event_line, events)))

    return show
