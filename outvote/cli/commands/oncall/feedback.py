"""`outvote feedback`."""

from typing import Annotated, Literal

from typer import Argument, Option

from detectors.core.errors import OutvoteError
from outvote.cli.options import ConfigOption, JsonOption, KafkaOption, NameOption, RedisOption
from outvote.output.printing import print_json, printable
from outvote.selection import parse_time
from stream_app.clock import now

_RANGE = "On a range of time, in place of an id"


def feedback(
    word: Annotated[
        Literal["false", "real", "missed"] | None, Argument(help="What it was.", show_default=False)
    ] = None,
    id: Annotated[str | None, Argument(metavar="[ID]", help="Of a problem or an incident.", show_default=False)] = None,
    series: Annotated[
        list[str] | None, Option(metavar="NAME", help="A whole name. May be repeated.", rich_help_panel=_RANGE)
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="A date and time, or how long ago.", rich_help_panel=_RANGE)
    ] = None,
    end: Annotated[str | None, Option("--until", metavar="TIME", show_default="now", rich_help_panel=_RANGE)] = None,
    note: Annotated[str, Option(metavar="TEXT", help="For whoever finds it later.")] = "",
    listing: Annotated[bool, Option("--list", help="List the feedback. This is the default with no word.")] = False,
    delete: Annotated[str | None, Option(metavar="ID", help="Take an item of feedback back.")] = None,
    as_json: JsonOption = False,
    redis: RedisOption = None,
    kafka: KafkaOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Say that a problem or an incident was false or real, or that one was missed. Also list and take back feedback.

    False quiets the like of it on those series, and leaves anything clearly worse loud. Real keeps the like of it loud.
    Missed makes the like of it page.
    """
    from detectors.answers.given import Feedback
    from detectors.core.names import canonical_name
    from outvote.oncall.answering import answer_range, answer_report
    from outvote.oncall.desk import open_desk
    from outvote.output.answers import describe_effect, print_feedback
    from outvote.settings import load_settings

    if (word is not None) + (delete is not None) + listing > 1:
        raise OutvoteError("give only one of a word, --list and --delete")
    of_range = bool(series or start or end)
    if (word or of_range) and not (word and (id is None) == of_range == bool(series and start)):
        raise OutvoteError("give false, real or missed, and then either an id or both --series and --from")
    with open_desk(load_settings(config, redis=redis, kafka=kafka, name=name)) as desk:
        if word and id is not None:
            given = answer_report(desk, word, id, note)
        elif word and series and start:
            names, last = [canonical_name(each, {}) for each in series], now() if end is None else parse_time(end)
            given = answer_range(desk, word, names, parse_time(start), last, note)
        elif delete is not None:
            given = desk.answers.delete(delete, Feedback)
        else:
            everything = [each for each in desk.answers.answers() if isinstance(each, Feedback)]
            print_json(everything) if as_json else print_feedback(everything)
            return
    outcome = describe_effect(given) if word else "It is taken back."
    print_json(given) if as_json else print(printable(f"Feedback {given.id}: {given.word}: {given.title}. {outcome}"))
