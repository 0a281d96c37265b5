"""`outvote explain`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from outvote.cli.option_groups import with_groups
from outvote.cli.options import SOURCES_HELP, ConfigOption, JsonOption, KafkaOption, NameOption, RedisOption
from outvote.output.printing import print_json, show_notes
from outvote.selection import Selection, parse_time
from stream_app.clock import now
from training.sources.tabular.options import TableOptions

if TYPE_CHECKING:
    from outvote.history import SourcePoints
    from outvote.oncall.desk import Desk
    from outvote.oncall.explanation import Explanation


@with_groups
def explain(
    series: Annotated[str, Argument(help="The series' whole name.")],
    at: Annotated[
        str | None, Option(metavar="TIME", help="A date and time, an epoch, or how long ago.", show_default="now")
    ] = None,
    sources: Annotated[
        list[str] | None, Option("--replay", metavar="SOURCE", help=f"Replay these points instead. {SOURCES_HELP}")
    ] = None,
    as_json: JsonOption = False,
    redis: RedisOption = None,
    kafka: KafkaOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
    *,
    selection: Selection,
    table_options: TableOptions,
) -> None:
    """Say why a series did or did not alert and page, at its point that is nearest to a time.

    It shows what the workers decided, which Kafka keeps for three days. For an older point, replay a source through the
    stored models, mutes and feedback.
    """
    from detectors.core.names import canonical_name, family_model_name
    from outvote.oncall.desk import open_desk
    from outvote.oncall.explanation import explain_stream
    from outvote.output.explanation import print_explanation
    from outvote.settings import load_settings

    show_notes()
    settings = load_settings(config, redis=redis, kafka=kafka, name=name)
    series, time = canonical_name(series, {}), now() if at is None else parse_time(at, table_options.input_timezone)
    with open_desk(settings) as desk:
        if sources:
            from outvote.history import read_history

            explanation = _replayed(desk, read_history(sources, selection, table_options, settings), series, time)
        else:
            explanation = explain_stream(desk, series, time)
        version, owner = explanation.point.model_version, explanation.point.inherited and family_model_name(series)
        summary = desk.registry.summaries([(owner or series, version)])[0] if version else None
    print_json(explanation) if as_json else print_explanation(explanation, summary)


def _replayed(desk: "Desk", source: "SourcePoints", series: str, time: int) -> "Explanation":
    from detectors.core.errors import NotFound
    from detectors.core.timestamps import parse_iso
    from outvote.oncall.explanation import explain, nearest, with_gap
    from outvote.oncall.journal import Entries
    from outvote.oncall.problems import was_open
    from outvote.oncall.stored import stored_backtest
    from training.evaluation.breakdown import break_down
    from training.evaluation.problems import correlate

    if series not in source.points.names:
        raise NotFound(f"the source has no series {series!r}, but for example {source.points.names[0]!r}")
    backtest = stored_backtest(desk, source.points, desk.rules, source.declared, of_interest=time)
    own = next(each for each in break_down(backtest) if each.series.name == series)
    if not (entries := Entries.of_verdicts(series, own.explained(), own.model)):
        raise NotFound(f"the source has no usable point of {series!r}")
    point, (_, records) = nearest(entries, time), correlate(backtest, desk.config.paging())
    latest = (record.latest for record in records if any(each.worst.series == series for each in record.series))
    at = parse_iso(point.timestamp)
    problems = [each for each in latest if each.reason != "merged" and was_open(each, at, at)]
    return with_gap(explain(series, point, desk.rules, backtest.answers, problems), entries, time)
