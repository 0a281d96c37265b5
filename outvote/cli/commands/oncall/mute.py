"""`outvote mute`."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

from typer import Argument, Option

from detectors.core.durations import DAY, parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.rules import glob
from detectors.core.timestamps import to_datetime
from outvote.cli.options import ConfigOption, JsonOption, NameOption, RedisOption
from outvote.output.printing import note, print_json, printable
from outvote.selection import parse_time
from stream_app.clock import now

if TYPE_CHECKING:
    from detectors.answers.given import Weekday

_RECURRING = "Recurring"


def mute(
    match: Annotated[str | None, Argument(metavar="[GLOB]", help="The series to mute.", show_default=False)] = None,
    length: Annotated[str | None, Option("--for", metavar="DURATION", help="How long it lasts, as in 2h.")] = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="A date and time, the next 02:00, or how long ago.", show_default="now"),
    ] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for whoever finds it later.")] = "",
    timezone: Annotated[str, Option(metavar="ZONE", help="Of --from, --until and the recurrence.")] = "UTC",
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Repeat it, as in 1d or 1w.", rich_help_panel=_RECURRING)
    ] = None,
    on: Annotated[
        str | None,
        Option(metavar="DAYS", help="Only on these days, as in mon-fri or sat,sun.", rich_help_panel=_RECURRING),
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="When it stops.", rich_help_panel=_RECURRING)] = None,
    listing: Annotated[bool, Option("--list", help="List the mutes. This is the default with no glob.")] = False,
    end: Annotated[str | None, Option(metavar="ID", help="End a mute now.")] = None,
    delete: Annotated[str | None, Option(metavar="ID", help="Forget a mute, so that training learns its past.")] = None,
    as_json: JsonOption = False,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Mute the series that match, by their points' own times. Also list and end mutes.

    Muted points raise nothing and are not learned. What is still wrong when a mute ends pages then.
    """
    from detectors.answers.given import Mute
    from detectors.core.calendars import check_zone
    from detectors.core.names import canonical_name
    from outvote.oncall.answering import end_mute
    from outvote.oncall.desk import open_desk
    from outvote.output.answers import describe_mute, print_mutes
    from outvote.settings import load_settings

    if sum(each is not None for each in (match, end, delete)) + listing > 1:
        raise OutvoteError("give only one of a glob, --list, --end and --delete")
    if match is None and any(each is not None for each in (length, start, every, on, until)):
        raise OutvoteError("name the series to mute with a glob: '*' is all of them")
    if match is not None and length is None:
        raise OutvoteError("a mute needs an end: give --for, as in --for 2h")
    if on and not every and parse_duration(length or "") >= DAY:
        raise OutvoteError(
            "--on is for a mute of under a day: give a longer one its first day in --from, and --every 1w"
        )
    check_zone(timezone)
    with open_desk(load_settings(config, redis=redis, name=name)) as desk:
        if match is not None and length is not None:
            match = match if set("*?") & set(match) else canonical_name(match, {})
            first, last = _start(start, timezone), None if until is None else to_datetime(parse_time(until, timezone))
            new = Mute(match, first, length, every or ("1d" if on else None), _days(on), timezone, last, reason)
            if last and last <= first:
                raise OutvoteError("--until must be a date after the mute's start")
            changed, done = desk.answers.add(new), "Muted"
            if (models := desk.registry.catalogue()) and not any(map(glob(match), models)):
                note("No trained series matches. A glob must fit the whole name, as '*host=\"web1\"*' does.")
        elif end is not None:
            changed, done = end_mute(desk, end), "Ended"
        elif delete is not None:
            changed, done = desk.answers.delete(delete, Mute), "Deleted"
        else:
            mutes = [each for each in desk.answers.answers() if isinstance(each, Mute)]
            print_json(mutes) if as_json else print_mutes(mutes)
            return
    print_json(changed) if as_json else print(printable(f"{done}: {describe_mute(changed)}"))


def _start(text: str | None, zone: str) -> datetime:
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text or "")):
        return to_datetime(now() // 1000 * 1000 if text is None else parse_time(text, zone))
    present = to_datetime(now()).astimezone(ZoneInfo(zone)).replace(second=0, microsecond=0)
    today = present.replace(hour=int(clock[1]), minute=int(clock[2]))
    return (today + timedelta(days=today < present)).astimezone(UTC)


def _days(text: str | None) -> tuple["Weekday", ...]:
    """
    >>> _days("Fri-Mon,wed")
    ('mon', 'wed', 'fri', 'sat', 'sun')
    """
    from detectors.answers.given import WEEKDAYS

    chosen: set[int] = set()
    for part in text.lower().split(",") if text else ():
        ends = [name.strip()[:3] for name in part.split("-")]
        if len(ends) > 2 or not set(ends) <= set(WEEKDAYS):
            raise OutvoteError(f"{part!r} is no day of the week: write days as in mon-fri or sat,sun")
        first, last = WEEKDAYS.index(ends[0]), WEEKDAYS.index(ends[-1])
        chosen.update((first + days) % 7 for days in range((last - first) % 7 + 1))
    return tuple(WEEKDAYS[day] for day in sorted(chosen))
