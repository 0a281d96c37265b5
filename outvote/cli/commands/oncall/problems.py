"""`outvote problems`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from detectors.core.rules import glob
from outvote.cli.options import ConfigOption, JsonOption, NameOption, RedisOption
from outvote.output.printing import note, print_json
from outvote.selection import parse_time

if TYPE_CHECKING:
    from detectors.problems.events import ProblemEvent
    from outvote.oncall.desk import Desk

RECENT = "1d"


def problems(
    id: Annotated[str | None, Argument(metavar="[ID]", help="Show one problem: its course and its series.")] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Those open at or after this time.", show_default="a day before the latest point"),
    ] = None,
    only_open: Annotated[bool, Option("--open", help="Only those that are open now.")] = False,
    only_pages: Annotated[bool, Option("--pages", help="Leave out the notices.")] = False,
    match: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only where a series matches, or the title. May be repeated.")
    ] = None,
    as_json: JsonOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """List the problems that are open or recent."""
    import msgspec

    from detectors.core.durations import parse_duration
    from outvote.oncall.desk import open_desk
    from outvote.oncall.problems import problem_record, recent_problems
    from outvote.output.problems import print_recent, print_record
    from outvote.settings import load_settings

    with open_desk(load_settings(config, redis=redis, name=name)) as desk:
        if id is not None:
            record = problem_record(desk, id)
            series = [msgspec.structs.asdict(each.worst) | {"group": each.group} for each in record.series]
            print_json({"events": record.events, "series": series}) if as_json else print_record(record)
            return
        standing = desk.archive.standing()
        start = (standing.clock if standing else 0) - parse_duration(RECENT) if since is None else parse_time(since)
        found = [each for each in recent_problems(desk, start) if not (only_open and each.reason)]
        found = [each for each in found if each.severity == "page" or not only_pages]
        found = _matching(desk, found, match) if match else found
    if as_json:
        print_json(found)
    elif found:
        print_recent(found)
    else:
        note("No problem." if standing else "No worker of this deployment has judged a point yet.")


def _matching(desk: "Desk", found: list["ProblemEvent"], patterns: list[str]) -> list["ProblemEvent"]:
    matches, records = glob(*patterns), desk.archive.problems.bodies([each.problem for each in found])
    return [
        event
        for event, record in zip(found, records, strict=True)
        if matches(event.title) or (record and any(matches(each.worst.series) for each in record.series))
    ]
