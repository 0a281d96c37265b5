"""Settings, from flags, then OUTVOTE_* variables, then outvote.toml."""

import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from detectors.core.errors import OutvoteError
from outvote.console_settings import ConsoleSettings
from stream_app.receive.config import ReceiverConfig
from training.sources.answers import with_holidays_read
from training.sources.prometheus_access import PrometheusAccess

DEFAULT_FILE = Path("outvote.toml")
PREFIX = "OUTVOTE_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
# What Kubernetes adds for each service. For one named `outvote`, that includes OUTVOTE_PORT=tcp://ADDRESS.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_(HOST|PORT(_\w+)?)=.*|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=.*|PORT=(tcp|udp|sctp)://.*)"
)


class Settings(ReceiverConfig, PrometheusAccess, ConsoleSettings, BaseSettings):
    """Every setting of every command, so that one file serves a whole deployment."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid")

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        """Only what `load_settings` gives, which has sifted the environment."""
        return (sources["init_settings"],)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Read the file `config`, or else outvote.toml if there is one. A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**_read_file(config) | _read_environment() | given)
    except ValidationError as error:
        raise OutvoteError("; ".join(map(_explain, error.errors()))) from None
    rules = [with_holidays_read(rule, (config or DEFAULT_FILE).parent) for rule in settings.rules]
    return settings.model_copy(update={"rules": rules})


def _read_file(config: Path | None) -> dict[str, Any]:
    if config is None and not DEFAULT_FILE.exists():
        return {}
    path = config or DEFAULT_FILE
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OutvoteError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise OutvoteError(f"the settings file {path} is not valid TOML: {error}") from None
    _refuse_unknown(values, Settings.model_fields, f"in {path}")
    return values


def _read_environment() -> dict[str, Any]:
    known = [CONFIG_VARIABLE, *(PREFIX + name.upper() for name in Settings.model_fields)]
    links = {name for name, text in os.environ.items() if _SERVICE_LINK.fullmatch(f"{name}={text}")}
    ours = (name for name in os.environ if name.startswith(PREFIX) and name not in links)
    _refuse_unknown(ours, known, "in the environment")
    try:
        values = EnvSettingsSource(Settings)()
        return {name: value for name, value in values.items() if PREFIX + name.upper() not in links}
    except SettingsError as error:
        raise OutvoteError(f"{error}: write a list or a table in a variable as JSON") from None


def _refuse_unknown(names: Iterable[str], known: Iterable[str], where: str) -> None:
    for name in names:
        if name not in known:
            hint = "".join(f": did you mean {close}?" for close in get_close_matches(name, known, n=1))
            raise OutvoteError(f"unknown setting {name} {where}{hint}")


def _explain(problem: ErrorDetails) -> str:
    """Name the setting but never its value, which may be a secret."""
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown setting {name}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"setting {name}: {message}" if name else message
