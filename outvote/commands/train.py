"""`outvote train`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from typer import Argument, Exit, Option

from detectors.durations import MINUTE, SECOND, parse_duration, spell_duration
from detectors.errors import OutvoteError
from outvote.commands import history as shared
from outvote.commands.options import ConfigOption, KafkaOption, NameOption, RedisOption
from outvote.commands.printing import count, note, print_json, show_notes
from outvote.commands.signals import stop_on_signals
from outvote.commands.tables import with_table_options
from outvote.commands.targets import check_targets
from training.effort import TRIALS, Effort
from training.sources.layout import Layout

RETRY_AFTER = 5 * MINUTE  # a failed round need not leave the models stale for a whole interval


@with_table_options
def train(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=shared.SOURCES_HELP)],
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep running, and read and train again at this interval.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace a model even with one that is clearly worse.")] = False,
    report: shared.ReportOption = None,
    as_json: shared.JsonOption = False,
    members: shared.MembersOption = None,
    labels: shared.LabelsOption = None,
    trials: shared.TrialsOption = TRIALS,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
    dask: shared.DaskOption = None,
    match: shared.MatchOption = None,
    since: shared.SinceOption = None,
    until: shared.UntilOption = None,
    query: shared.QueryOption = None,
    step: shared.StepOption = "1m",
    format_: shared.FormatOption = None,
    redis: RedisOption = None,
    kafka: KafkaOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
    *,
    layout: Layout,
) -> None:
    """Fit, tune and store a model per series.

    Each model is published as soon as it is fitted, and running workers take it up. The exit status is 1 if any
    series failed, or if none had enough history.
    """
    from outvote.choices import choose_rules
    from outvote.settings import load_settings
    from training.registry import Registry, connect, explained

    stop_on_signals()
    show_notes()
    settings = load_settings(config, redis=redis, kafka=kafka, name=name)
    rules = choose_rules(settings.rules, members=members)
    interval = None if every is None else parse_duration(every)
    if interval is not None and (not interval or "-" in sources):
        raise OutvoteError("--every needs an interval longer than zero, and sources that can be read again")
    check_targets([report], [*sources, str(labels)])
    client = connect(settings.redis)
    registry = Registry(client, settings.name)

    def train_once() -> None:
        from outvote.commands.tally import Tally
        from outvote.history import Selection, read_history
        from training import job
        from training.labels import label, read_ranges

        history = read_history(
            sources, Selection(tuple(match or ()), since, until, tuple(query or ()), step, format_), layout, settings
        )
        (points,) = label([history.points], read_ranges(labels, layout)) if labels else [history.points]
        note(f"Read {count(len(points), 'point')} of {count(len(points.names), 'series')}.")
        tally, shown = Tally(), []
        with explained(client):
            versions = {} if force else dict(zip(points.names, registry.current(points.names), strict=True))
            outcomes = job.train(
                points,
                rules,
                Effort(trials, seed, jobs, dask),
                history.counters,
                current=lambda series: registry.load([(series, versions[series])])[0] if versions.get(series) else None,
            )
            try:
                for outcome in tally.watch(outcomes, len(points.names)):
                    if outcome.model:
                        model = (
                            registry.publish(outcome.model) if outcome.result == job.Result.FITTED else outcome.model
                        )
                        shown += [model] if report else []
            except KeyboardInterrupt:
                note(f"Stopped. {tally} Those are stored whole, and the other series are as they were.")
                raise
        print_json(tally.describe()) if as_json else print(tally, flush=True)
        if report:
            from training.backtest import Backtest
            from training.report import write_report

            write_report(Backtest.run(points, shown, rules, True, history.counters), report)
        if interval is None and (
            tally.results[job.Result.FAILED] or tally.results[job.Result.ONLINE] == len(points.names)
        ):
            raise Exit(1)

    if interval is None:
        train_once()
    else:
        with suppress(KeyboardInterrupt):
            _repeat(train_once, interval)


def _repeat(train_once: Callable[[], None], interval: int) -> None:
    """An error in the first round is most likely in the command, and ends it. A later one may well pass."""
    started, wait = time.monotonic(), interval
    train_once()
    while True:
        rest = max(0.0, started + wait / SECOND - time.monotonic())
        note(f"Training again in {spell_duration(rest * SECOND)}.")
        time.sleep(rest)
        started, wait = time.monotonic(), interval
        try:
            train_once()
        except OutvoteError as error:
            note(f"This round failed: {error}")
            wait = min(interval, RETRY_AFTER)
