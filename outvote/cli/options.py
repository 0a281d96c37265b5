"""Options that several commands share. One left at None leaves the choice to the settings."""

from pathlib import Path
from typing import Annotated

from typer import Option

SOURCES_HELP = "A table, a folder of them, - for standard input, kafka:TOPIC, or the URL of a Prometheus."
FITTING, _DEPLOYMENT = "Fitting", "Deployment"  # panels of the help

ConfigOption = Annotated[
    Path | None,
    Option(
        "--config",
        envvar="OUTVOTE_CONFIG",
        metavar="FILE",
        help="The settings file.",
        show_default="outvote.toml, if there is one",
        rich_help_panel=_DEPLOYMENT,
    ),
]
KafkaOption = Annotated[
    str | None,
    Option(
        "--kafka",
        metavar="HOST:PORT",
        help="Kafka's bootstrap servers, with commas between them. TLS and SASL go in the settings.",
        show_default="127.0.0.1:9092",
        rich_help_panel=_DEPLOYMENT,
    ),
]
RedisOption = Annotated[
    str | None,
    Option(
        "--redis",
        metavar="URL",
        help="Where models and checkpoints are kept: redis://, rediss:// for TLS, or redis+sentinel://.",
        show_default="redis://127.0.0.1:6379/0",
        rich_help_panel=_DEPLOYMENT,
    ),
]
NameOption = Annotated[
    str | None,
    Option(
        "--name",
        help="The deployment's name, which keeps it apart from others on the same Kafka and Redis.",
        show_default="outvote",
        rich_help_panel=_DEPLOYMENT,
    ),
]
MembersOption = Annotated[
    str | None,
    Option(
        metavar="A,B", help="Who votes: members, `default` or `full`. Overrides the rules.", rich_help_panel=FITTING
    ),
]
GroupOption = Annotated[
    str | None,
    Option(
        metavar="NAME", help="Take all the series as one group, as for a table of sensors.", rich_help_panel=FITTING
    ),
]
LabelsOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="Known incidents: a table of series, start and end.", rich_help_panel=FITTING),
]
ReportOption = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page that shows each series, its band and its incidents.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON for programs, in place of text.")]
