"""The `outvote` command."""

import sys
from typing import Annotated

import typer

from detectors.core.errors import OutvoteError
from outvote.cli.commands.console import console
from outvote.cli.commands.demo import demo
from outvote.cli.commands.detect import detect
from outvote.cli.commands.generate import generate
from outvote.cli.commands.local import local
from outvote.cli.commands.models import models
from outvote.cli.commands.oncall.explain import explain
from outvote.cli.commands.oncall.feedback import feedback
from outvote.cli.commands.oncall.mute import mute
from outvote.cli.commands.oncall.notify import notify
from outvote.cli.commands.oncall.problems import problems
from outvote.cli.commands.receive import receive
from outvote.cli.commands.send import send
from outvote.cli.commands.serve import serve
from outvote.cli.commands.train import train
from outvote.cli.commands.watch import watch
from outvote.cli.signals import stop_on_hangup

# Plain tracebacks, as the pretty ones can show local variables, passwords among them.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(detect)
app.command()(local)
app.command()(train)
app.command()(serve)
app.command()(receive)
app.command()(send)
app.command()(watch)
app.command()(notify)
app.command()(generate)
app.command()(console)
app.command()(problems)
app.command()(explain)
app.command()(mute)
app.command()(feedback)
app.add_typer(models, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"outvote {version('outvote')}")
        raise typer.Exit


@app.callback()
def outvote(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find anomalies in metric streams by a vote of detectors.

    New here? `outvote demo` shows the whole pipeline, and `outvote detect FILE` tries your own data with no servers.
    """


def main() -> None:
    stop_on_hangup()
    try:
        app(prog_name="outvote")
    except OutvoteError as error:
        sys.exit(f"outvote: {' '.join(str(error).splitlines())}")
