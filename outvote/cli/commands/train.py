"""`outvote train`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from detectors.core.durations import MINUTE, SECOND, format_duration, parse_duration
from detectors.core.errors import OutvoteError
from outvote.cli.option_groups import with_groups
from outvote.cli.options import (
    SOURCES_HELP,
    ConfigOption,
    GroupOption,
    JsonOption,
    KafkaOption,
    LabelsOption,
    MembersOption,
    NameOption,
    RedisOption,
    ReportOption,
)
from outvote.cli.signals import stop_on_signals
from outvote.cli.targets import check_targets
from outvote.output.printing import count, note, print_json, show_notes
from outvote.selection import Selection
from training.job.options import TrainingOptions
from training.sources.tabular.options import TableOptions

if TYPE_CHECKING:
    from detectors.core.points import Points

CLOCK_SKEW = 5 * MINUTE  # by which a point may be ahead of this machine, and so put its model off
RETRY_AFTER = 5 * MINUTE  # a failed round need not leave the models stale for a whole interval


@with_groups
def train(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCES_HELP)],
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep running, and read and train again at this interval.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace a model even with one that is clearly worse.")] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
    members: MembersOption = None,
    group: GroupOption = None,
    labels: LabelsOption = None,
    redis: RedisOption = None,
    kafka: KafkaOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
    *,
    training_options: TrainingOptions,
    selection: Selection,
    table_options: TableOptions,
) -> None:
    """Fit, tune and store a model per series, and then one per group.

    Each model is published as soon as it is fitted, and running workers take it up. The exit status is 1 if any
    series failed, or if none had enough history.
    """
    from outvote.choices import choose_rules
    from outvote.settings import load_settings
    from training.store.registry import GroupRegistry, Registry, connect, explained

    stop_on_signals()
    show_notes()
    settings = load_settings(config, redis=redis, kafka=kafka, name=name)
    rules = choose_rules(settings.rules, members=members, group=group)
    interval = None if every is None else parse_duration(every)
    if interval is not None and (not interval or "-" in sources):
        raise OutvoteError("--every needs an interval longer than zero, and sources that can be read again")
    check_targets([report], [*sources, str(labels)])
    client, expiry = connect(settings.redis), parse_duration(settings.series_expiry)
    registry, group_registry = Registry(client, settings.name), GroupRegistry(client, settings.name)

    def train_once() -> None:
        from detectors.core.names import with_family_models
        from outvote.history import read_history
        from outvote.output.tally import Tally
        from training.job.groups import GroupTraining, delete_retired, publish_groups
        from training.job.hindsight import Hindsight
        from training.job.run import Result, train
        from training.sources.labels import label, read_ranges
        from training.store.answers import AnswerStore
        from training.store.archive import Archive

        history = read_history(sources, selection, table_options, settings)
        points = _without_future(history.points)
        (points,) = label([points], read_ranges(labels, table_options)) if labels else [points]
        note(f"Read {count(len(points), 'point')} of {count(len(points.names), 'series')}.")
        tally, shown, retired, groups = Tally(), [], [], GroupTraining(rules, settings.paging())
        with explained(client):
            answers = AnswerStore(client, settings.name).answers()
            names = with_family_models(points.names)
            versions = {} if force else dict(zip(names, registry.current(names), strict=True))
            outcomes = train(
                points,
                rules,
                training_options,
                history.declared,
                current=lambda series: registry.load([(series, versions[series])])[0] if versions.get(series) else None,
                with_evidence=True,
                hindsight=Hindsight(answers, Archive(client, settings.name)),
                expiry=expiry,
            )
            try:
                for outcome in tally.watch(groups.watch(outcomes), len(points.names)):
                    model = outcome.model
                    if model and outcome.result == Result.FITTED:
                        model = registry.publish(model)
                    if model and report:
                        shown.append(model)
                    if outcome.stopped_for > expiry:
                        retired.append(outcome.series)
                group_models = list(groups.models())
                tally.count_groups(publish_groups(group_models, group_registry, force))
                tally.deleted = delete_retired(retired, registry, group_registry)
            except KeyboardInterrupt:
                note(f"Stopped. {tally} Those are stored whole, and the other series are as they were.")
                raise
        print_json(tally.describe()) if as_json else print(tally, flush=True)
        if report:
            from training.evaluation.backtest import Backtest
            from training.evaluation.problems import correlate
            from training.report import write_report

            result = Backtest.run(points, [*shown, *group_models], rules, True, history.declared, answers)
            write_report(result, report, problems=correlate(result, settings.paging())[1])
        failed = tally.results[Result.FAILED] or tally.results[Result.ONLINE] == len(points.names)
        if failed and interval is None:
            raise Exit(1)

    if interval is None:
        train_once()
    else:
        with suppress(KeyboardInterrupt):
            _repeat(train_once, interval)


def _without_future(points: "Points") -> "Points":
    """A model waits for the end of its history, so points from a clock that ran ahead would keep it from use."""
    from detectors.core.events import rfc3339
    from stream_app.clock import now
    from training.sources.merging import tidied

    clock = now()
    ahead = points.times > clock + CLOCK_SKEW
    if not ahead.any():
        return points
    latest = points.times.argmax()
    cause = (
        f"dated after this machine's clock, {rfc3339(clock)}: {points.names[points.series[latest]]} runs until "
        f"{rfc3339(int(points.times[latest]))}. Check the clocks and --input-timezone"
    )
    if ahead.all():
        raise OutvoteError(f"every point is {cause}")
    note(f"Leaving out {count(int(ahead.sum()), 'point')} {cause}.")
    return tidied(points[~ahead])


def _repeat(train_once: Callable[[], None], interval: int) -> None:
    """An error in the first round is probably a usage error, and ends the command. Later ones are retried."""
    started, wait = time.monotonic(), interval
    train_once()
    while True:
        rest = max(0.0, started + wait / SECOND - time.monotonic())
        note(f"Training again in {format_duration(rest * SECOND)}.")
        time.sleep(rest)
        started, wait = time.monotonic(), interval
        try:
            train_once()
        except OutvoteError as error:
            note(f"This round failed: {error}")
            wait = min(interval, RETRY_AFTER)
