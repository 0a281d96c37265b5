"""The options that `train` and `detect` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

SOURCES_HELP = "A table, a folder of them, - for standard input, kafka:TOPIC, or the URL of a Prometheus."
_SELECTION, _FITTING = "Which points", "Fitting"

MatchOption = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Only the series that match. May be repeated.", rich_help_panel=_SELECTION),
]
SinceOption = Annotated[
    str | None,
    Option(
        metavar="TIME",
        help="Start here: a date, or how long ago, as in 14d.",
        show_default="everything; for Prometheus, 4w",
        rich_help_panel=_SELECTION,
    ),
]
UntilOption = Annotated[str | None, Option(metavar="TIME", help="Stop before this.", rich_help_panel=_SELECTION)]
QueryOption = Annotated[
    list[str] | None,
    Option(metavar="PROMQL", help="What to ask Prometheus for. May be repeated.", rich_help_panel=_SELECTION),
]
StepOption = Annotated[
    str,
    Option(metavar="DURATION", help="The step of a query that is not a plain selector.", rich_help_panel=_SELECTION),
]
FormatOption = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="How a topic's messages are written.",
        show_default="as in the settings",
        rich_help_panel=_SELECTION,
    ),
]
MembersOption = Annotated[
    str | None,
    Option(
        metavar="A,B", help="Who votes: members, `default` or `full`. Overrides the rules.", rich_help_panel=_FITTING
    ),
]
LabelsOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="Known incidents: a table of series, start and end.", rich_help_panel=_FITTING),
]
TrialsOption = Annotated[
    int, Option(min=0, help="Tuning's budget for each series with labels; 0 turns it off.", rich_help_panel=_FITTING)
]
SeedOption = Annotated[int, Option(min=0, max=2**32 - 1, help="Tuning's seed.", rich_help_panel=_FITTING)]
JobsOption = Annotated[
    int | None,
    Option(min=1, help="The most processes.", show_default="one per core, within 4 GB", rich_help_panel=_FITTING),
]
DaskOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster with this scheduler.", rich_help_panel=_FITTING)
]
ReportOption = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page that shows each series, its band and its incidents.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON for programs, in place of text.")]
