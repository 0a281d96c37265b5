"""`outvote demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from outvote.cli.signals import stop_on_signals
from outvote.cli.targets import check_targets


def demo(
    seconds: Annotated[int, Option(min=1, metavar="N", help="How long the generated day takes to stream.")] = 30,
    report: Annotated[Path, Option(metavar="FILE", help="Where to write the report.")] = Path("outvote-demo.html"),
    keep: Annotated[bool, Option("--keep", help="Then go on in real time, with the console, until Ctrl-C.")] = False,
) -> None:
    """Run everything on this machine: start Kafka and Redis, train, serve, stream, and clean up.

    Faults are planted in a day of generated metrics, and the exit status is 0 only if each comes back from Kafka, as
    an incident or as one page. Your settings play no part. Kafka, Redis and Java are fetched on first use if missing.
    """
    from rich.console import Console

    from outvote.demo.run import run_demo

    check_targets([report], [])
    stop_on_signals()
    run_demo(seconds, report, Console(highlight=False, markup=False), keep)
