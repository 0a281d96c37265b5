"""`outvote detect`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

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
from outvote.output.printing import note, print_json, show_notes
from outvote.selection import Selection
from training.job.options import TrainingOptions
from training.sources.tabular.options import TableOptions

if TYPE_CHECKING:
    from detectors.core.points import Points
    from detectors.groups.model import GroupModel
    from detectors.model import Model


@with_groups
def detect(
    sources: Annotated[list[str], Argument(metavar="FILE...", help=SOURCES_HELP)],
    history: Annotated[
        list[str] | None, Option(metavar="FILE", help="Fit on these earlier points. May be repeated.")
    ] = None,
    split: Annotated[
        float | None,
        Option(metavar="SHARE", help="Fit on this share of each series and score the rest. 0 fits nothing."),
    ] = None,
    stored: Annotated[
        bool, Option("--stored", help="Fit nothing, and use the deployment's models, mutes and feedback.")
    ] = False,
    answer_files: Annotated[
        list[Path] | None,
        Option("--answers", metavar="FILE.json", help="Mutes or feedback, as they are listed. May be repeated."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write a row per point: .csv, .tsv, .parquet, .jsonl, or - for CSV."
        ),
    ] = None,
    problems: Annotated[
        Path | None, Option(metavar="FILE.jsonl", help="Write the problem events that the stream would publish, or -.")
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
    vote: Annotated[str | None, Option(metavar="KIND", help="learned, weighted, share, mean or max.")] = None,
    false_alert_every: Annotated[
        str | None, Option(metavar="DURATION", help="Sensitivity: how often a series may alert by chance, as in 30d.")
    ] = None,
    false_page_every: Annotated[
        str | None, Option(metavar="DURATION", help="How often all the series together may page by chance.")
    ] = None,
    members: MembersOption = None,
    group: GroupOption = None,
    labels: LabelsOption = None,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
    name: NameOption = None,
    config: ConfigOption = None,
    *,
    training_options: TrainingOptions,
    selection: Selection,
    table_options: TableOptions,
) -> None:
    """Find the problems and incidents in your own data. It needs no server.

    With --history or --split, it fits on the past and replays the rest exactly as the stream would. With neither, it
    fits on all the points and scores them in-sample. With labels, it also measures each member against them.
    """
    from dataclasses import replace

    from outvote.choices import choose_rules
    from outvote.history import read_history
    from outvote.output.findings import describe, print_findings
    from outvote.settings import load_settings
    from training.evaluation.backtest import backtest
    from training.evaluation.output import STANDARD_OUTPUT, copy_options, write_output
    from training.evaluation.problems import correlate, write_problems
    from training.sources.answers import read_answers
    from training.sources.labels import label, read_ranges

    stop_on_signals()
    show_notes()
    settings = load_settings(config, kafka=kafka, redis=redis, name=name, false_page_every=false_page_every)
    rules = choose_rules(settings.rules, members=members, vote=vote, false_alert_every=false_alert_every, group=group)
    if stored and (history or split is not None):
        raise OutvoteError("--stored fits nothing, so it cannot go with --history or --split")
    answers = [answer for path in answer_files or () for answer in read_answers(path)]
    written = {"--output -": output, "--problems -": problems}
    piped = [option for option, target in written.items() if str(target) == STANDARD_OUTPUT]
    if len(rivals := ["--json"] * as_json + piped) > 1:
        raise OutvoteError(f"{rivals[0]} and {rivals[1]} would both write to standard output: give one of them")
    if output:
        copy_options(output)
    check_targets(
        [report, *(target for option, target in written.items() if option not in piped)],
        [*sources, *(history or ()), str(labels), *map(str, answer_files or ())],
    )

    live = read_history(sources, selection, table_options, settings)
    sets, declared = [live.points], live.declared
    if history:
        earlier = read_history(history, replace(selection, since=None, until=None), table_options, settings)
        sets, declared = [*sets, earlier.points], {**earlier.declared, **declared}
    if labels:
        sets = label(sets, read_ranges(labels, table_options))
    training = {}

    def trainer(past: "Points") -> Iterator["Model | GroupModel"]:
        from outvote.output.tally import Tally
        from training.job.groups import GroupTraining
        from training.job.hindsight import Hindsight
        from training.job.run import train

        tally, outcomes = (
            Tally(),
            train(past, rules, training_options, declared, with_evidence=True, hindsight=Hindsight(answers)),
        )
        groups = GroupTraining(rules, settings.paging())
        yield from (each.model for each in tally.watch(groups.watch(outcomes), len(past.names)) if each.model)
        yield from groups.models()
        note(str(tally))
        training.update(tally.describe())

    if stored:
        from outvote.oncall.desk import open_desk
        from outvote.oncall.stored import stored_backtest

        with open_desk(settings) as desk:
            result = stored_backtest(desk, sets[0], rules, declared, answers)
    else:
        result = backtest(sets[0], trainer, rules, sets[1] if history else None, split, declared, answers)
    if output:
        write_output(result, output)
    events, records = correlate(result, settings.paging())
    if problems:
        write_problems(events, problems)
    evaluation = None
    if result.points.labels is not None:
        from training.evaluation.metrics import evaluate

        evaluation = evaluate(result)
    if report:
        from training.report import write_report

        write_report(result, report, evaluation, records)
    if as_json:
        print_json(describe(result, events, evaluation) | {"training": training or None})
    else:
        print_findings(result, events, evaluation, sys.stderr if piped else sys.stdout)
