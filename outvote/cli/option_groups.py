"""Options that come in groups. A command names a group's dataclass in its signature, and gets it filled in."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any, NamedTuple

from typer import Option

from outvote.cli.options import FITTING
from outvote.selection import Selection
from training.job.options import TrainingOptions
from training.sources.tabular.options import TableOptions


class Flag(NamedTuple):
    type: Any
    placeholder: str | None
    help: str
    more: dict[str, Any] | None = None  # for Typer's `Option`


_TABLES = {
    "time_column": Flag(list[str], "NAME", "The column of times. Repeat it for a date and a time in two columns."),
    "series_column": Flag(list[str], "NAME", "A column that tells series apart. May be repeated."),
    "value_column": Flag(list[str], "NAME", "A column of values. May be repeated."),
    "label_column": Flag(str, "NAME", "The column that is 1 during known incidents."),
    "series_name": Flag(str, "NAME", "What to call a table's only series, in place of the file's name."),
    "sheet": Flag(list[str], "NAME", "A workbook's sheet. May be repeated.", {"show_default": "every visible one"}),
    "time_format": Flag(str, "FORMAT", "One like '%d/%m/%Y %H:%M', or s, ms, us, ns or excel."),
    "input_timezone": Flag(str, "ZONE", "The zone of times that name none."),
    "decimal": Flag(str, "MARK", "The decimal mark: . or ,"),
    "encoding": Flag(str, "NAME", "The text's encoding.", {"show_default": "UTF-8"}),
    "skip_bad_rows": Flag(bool, None, "Report rows that cannot be read, and go on without them."),
}
_SELECTION = {
    "match": Flag(list[str], "GLOB", "Only the series that match. May be repeated."),
    "since": Flag(
        str,
        "TIME",
        "Start here: a date, an epoch, or how long ago, as in 14d.",
        {"show_default": "everything; for Prometheus, 4w"},
    ),
    "until": Flag(str, "TIME", "Stop before this."),
    "query": Flag(list[str], "PROMQL", "What to ask Prometheus for. May be repeated."),
    "step": Flag(str, "DURATION", "The step of a query that is not a plain selector."),
    "format": Flag(str, "NAME", "How a topic's messages are written.", {"show_default": "as in the settings"}),
}
_TRAINING = {
    "trials": Flag(int, None, "Tuning's budget for each series with labels; 0 turns it off.", {"min": 0}),
    "seed": Flag(int, None, "Tuning's seed.", {"min": 0, "max": 2**32 - 1}),
    "jobs": Flag(int, None, "The most processes.", {"min": 1, "show_default": "one per core, within 4 GB"}),
    "dask": Flag(str, "ADDRESS", "Fit on the Dask cluster with this scheduler."),
}
_GROUPS = {
    TableOptions: ("Tables", _TABLES),
    Selection: ("Which points", _SELECTION),
    TrainingOptions: (FITTING, _TRAINING),
}
"""By dataclass, its panel in the help and a flag for each of its fields."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(command).parameters.values()
    groups = {each.name: each.annotation for each in own if each.annotation in list(_GROUPS)}

    @wraps(command)
    def run(**arguments: Any) -> None:
        for name, group in groups.items():
            # An empty --since, as from an unset variable, must be refused rather than select everything.
            unset = (None, "") if group is TableOptions else (None,)
            given = {field.name: _as_field(arguments.pop(field.name)) for field in fields(group)}
            arguments[name] = group(**{key: value for key, value in given.items() if value not in unset})
        command(**arguments)

    parameters = [each for each in own if each.name not in groups]
    parameters += [parameter for group in groups.values() for parameter in _parameters(group)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _as_field(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _parameters(group: type) -> list[inspect.Parameter]:
    (panel, flags), parameters = _GROUPS[group], []
    for field in fields(group):
        flag, name = flags[field.name], f"--{field.name.replace('_', '-')}"
        option = Option(name, metavar=flag.placeholder, help=flag.help, rich_help_panel=panel, **flag.more or {})
        annotation = Annotated[flag.type | None, option]  # type: ignore[name-defined]
        default = None if field.default == () else field.default
        parameters.append(
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return parameters
