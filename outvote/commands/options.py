"""Options that several commands share. Each defaults to None, which leaves the choice to the settings."""

from pathlib import Path
from typing import Annotated

from typer import Option

_PANEL = "Deployment"

ConfigOption = Annotated[
    Path | None,
    Option(
        "--config",
        envvar="OUTVOTE_CONFIG",
        metavar="FILE",
        help="The settings file.",
        show_default="outvote.toml, if there is one",
        rich_help_panel=_PANEL,
    ),
]
KafkaOption = Annotated[
    str | None,
    Option(
        "--kafka",
        metavar="HOST:PORT",
        help="Kafka's bootstrap servers, with commas between them. TLS and SASL go in the settings.",
        show_default="127.0.0.1:9092",
        rich_help_panel=_PANEL,
    ),
]
RedisOption = Annotated[
    str | None,
    Option(
        "--redis",
        metavar="URL",
        help="Where models and checkpoints are kept: redis:// or, with TLS, rediss://.",
        show_default="redis://127.0.0.1:6379/0",
        rich_help_panel=_PANEL,
    ),
]
NameOption = Annotated[
    str | None,
    Option(
        "--name",
        help="The deployment's name, which keeps it apart from others on the same Kafka and Redis.",
        show_default="outvote",
        rich_help_panel=_PANEL,
    ),
]
