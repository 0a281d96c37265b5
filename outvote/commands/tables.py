"""The options of every command that reads tables."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

# One entry for each field of `training.sources.layout.Layout`: its type on the command line, placeholder and help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "time_column": (list[str], "NAME", "The column of times. Repeat it for a date and a time in two columns."),
    "series_column": (list[str], "NAME", "A column that tells series apart. May be repeated."),
    "value_column": (list[str], "NAME", "A column of values. May be repeated."),
    "label_column": (str, "NAME", "The column that is 1 during known incidents."),
    "series_name": (str, "NAME", "What to call a table's only series, in place of the file's name."),
    "time_format": (str, "FORMAT", "One like '%d/%m/%Y %H:%M', or s, ms, us, ns or excel."),
    "input_timezone": (str, "ZONE", "The zone of times that name none, if not UTC."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "encoding": (str, "NAME", "The text's encoding, if not UTF-8."),
    "skip_bad_rows": (bool, None, "Report rows that cannot be read, and go on without them."),
}


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table options, which reach it as one `layout` argument."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        from training.sources.layout import Layout

        given = {name: value for name in _OPTIONS if (value := arguments.pop(name, None))}
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
        command(**arguments, layout=Layout(**fields))

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "layout"]
    for name, (type_, placeholder, help_) in _OPTIONS.items():
        option = Option(f"--{name.replace('_', '-')}", metavar=placeholder, help=help_, rich_help_panel="Tables")
        annotation = Annotated[type_ | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
