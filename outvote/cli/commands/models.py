"""`outvote models`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from detectors.core.durations import SECOND, format_duration
from detectors.core.errors import OutvoteError
from detectors.core.rules import glob
from outvote.cli.options import ConfigOption, JsonOption, NameOption, RedisOption
from outvote.output.printing import count, note, print_json, print_table, printable

if TYPE_CHECKING:
    from training.store.registry import Shelf

models = Typer(no_args_is_help=True, help="List, show, roll back and delete the stored models.")

SeriesArgument = Annotated[list[str] | None, Argument(metavar="SERIES...", help="Whole names.", show_default=False)]
MatchOption = Annotated[list[str] | None, Option(metavar="GLOB", help="Every series that matches. May be repeated.")]
GroupsOption = Annotated[bool, Option("--groups", help="The models of groups, in place of those of series.")]


@models.command("list")
def list_models(
    patterns: Annotated[list[str] | None, Argument(metavar="[GLOB]...", help="Only the series that match.")] = None,
    as_json: JsonOption = False,
    groups: GroupsOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """List each series' current model."""
    from detectors.core.events import rfc3339

    with _registry(config, redis, name, groups) as registry:
        versions = registry.catalogue(glob(*patterns) if patterns else bool)
        summaries = registry.summaries(versions.items())
    rows = [
        {
            "group" if groups else "series": series,
            "version": version,
            "published": rfc3339(summary.published // SECOND * SECOND),
            "start": rfc3339(summary.start),
            "end": rfc3339(summary.end),
            "points": summary.points,
            "step": format_duration(summary.step),
            "periods": summary.periods if as_json else " ".join(summary.periods) or "-",
            "members": summary.members if as_json else len(summary.members),
        }
        for (series, version), summary in zip(versions.items(), summaries, strict=True)
        if summary
    ]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        note("No model matches." if patterns else "There are no models yet: `outvote train` stores them.")


@models.command()
def show(
    series: Annotated[str, Argument(help="The series' whole name.")],
    version: Annotated[int | None, Option(min=1, help="A kept version.", show_default="the current one")] = None,
    as_json: JsonOption = False,
    groups: GroupsOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a model: its training range, trend, periods, members, parameters and weights."""
    with _registry(config, redis, name, groups) as registry:
        facts = registry.get(series, version).describe()
        facts["kept_versions"] = sorted(registry.versions(series))
    if as_json:
        print_json(facts)
        return
    members = facts.pop("members", None)
    for key, fact in facts.items():
        print(printable(f"{key.replace('_', ' '):<15}{_format_field(fact)}"))
    if members is None:
        return
    print()
    rows = (
        (member, _format_field(each["weight"]), _format_field(each["parameters"])) for member, each in members.items()
    )
    print_table(("member", "weight", "parameters"), rows)


@models.command()
def rollback(
    series: SeriesArgument = None,
    match: MatchOption = None,
    to: Annotated[
        int | None, Option(min=1, metavar="VERSION", help="A kept version.", show_default="the one before")
    ] = None,
    groups: GroupsOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Go back to an earlier version. Running workers follow."""
    refusals = []
    with _registry(config, redis, name, groups) as registry:
        for each in _chosen(registry, series, match):
            try:
                print(printable(f"{each} now has version {registry.rollback(each, to)}."))
            except OutvoteError as error:
                refusals.append(error)
    if refusals:
        raise OutvoteError(f"{refusals[0]}{f' (and {len(refusals) - 1:,} more series)' if refusals[1:] else ''}")


@models.command()
def delete(
    series: SeriesArgument = None,
    match: MatchOption = None,
    groups: GroupsOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Delete every version of a series' model. Running workers go on watching it with the online members."""
    with _registry(config, redis, name, groups) as registry:
        deleted = sum(map(registry.delete, _chosen(registry, series, match)))
    print(f"Deleted the models of {count(deleted, 'group' if groups else 'series')}.")


@contextmanager
def _registry(config: Path | None, redis: str | None, name: str | None, groups: bool) -> Iterator["Shelf[Any]"]:
    from outvote.settings import load_settings
    from training.store.registry import GroupRegistry, Registry, connect, explained

    settings = load_settings(config, redis=redis, name=name)
    with connect(settings.redis) as client, explained(client):
        yield (GroupRegistry if groups else Registry)(client, settings.name)


def _chosen(registry: "Shelf[Any]", series: list[str] | None, match: list[str] | None) -> list[str]:
    """A mistyped name stops the command before it has changed anything."""
    for each in series or ():
        registry.require(each)
    chosen = list(dict.fromkeys([*(series or ()), *(registry.catalogue(glob(*match)) if match else ())]))
    if not chosen:
        raise OutvoteError("no model matches" if match else "name a series, or give --match GLOB")
    return chosen


def _format_field(fact: Any) -> str:
    if isinstance(fact, dict):
        return " ".join(f"{key}={_format_field(value)}" for key, value in fact.items()) or "-"
    if isinstance(fact, list | tuple):
        return ", ".join(map(_format_field, fact)) or "none"
    return f"{fact:.4g}" if isinstance(fact, float) else str(fact)
