"""Outvote from Python, on pandas frames. It reads no settings and needs no server."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import pandas as pd

from detectors.answers.given import Mute
from detectors.core.durations import parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.names import is_family_model
from detectors.core.points import Points
from detectors.core.rules import Paging, Policy, Rule
from detectors.groups.model import GroupModel
from detectors.model import Model
from detectors.problems.events import ProblemEvent
from outvote.choices import choose_rules
from outvote.docstrings import BACKTEST, COMMON, documented
from training.evaluation.backtest import Backtest, backtest
from training.evaluation.output import as_frame
from training.evaluation.problems import find_problems
from training.job.options import TrainingOptions
from training.sources.labels import label, read_ranges
from training.sources.tabular.options import TableOptions
from training.sources.tabular.tables import read_frame

Frame: TypeAlias = pd.DataFrame | pd.Series
Labels: TypeAlias = pd.DataFrame | str | Path
Names: TypeAlias = str | Sequence[str]
Holidays: TypeAlias = str | Sequence[str | date]
Vote: TypeAlias = Literal["learned", "weighted", "share", "mean", "max"]
Direction: TypeAlias = Literal["both", "up", "down"]
SeriesType: TypeAlias = Literal["auto", "gauge", "counter"]


class Models(dict[str, Model]):
    """By series. `groups` has the models of their groups, and `families` those that new pods and instances inherit."""

    families: Sequence[Model] = ()
    groups: Sequence[GroupModel] = ()


@documented(COMMON)
def fit(
    frame: Frame,
    *,
    labels: Labels | None = None,
    time_column: Names = (),
    series_column: Names = (),
    value_column: Names = (),
    label_column: str | None = None,
    series_name: str | None = None,
    time_format: str | None = None,
    input_timezone: str = TableOptions.input_timezone,
    decimal: str | None = None,
    encoding: str = TableOptions.encoding,
    sheet: Names = (),
    skip_bad_rows: bool = False,
    trials: int = TrainingOptions.trials,
    seed: int = TrainingOptions.seed,
    jobs: int | None = None,
    dask: str | None = None,
    members: Names | None = None,
    vote: Vote | None = None,
    share: float | None = None,
    false_alert_every: str | None = None,
    direction: Direction | None = None,
    min_absolute: float | None = None,
    min_relative: float | None = None,
    type: SeriesType | None = None,
    timezone: str | None = None,
    group: str | None = None,
    holidays: Holidays | None = None,
    rules: Sequence[Rule] = (),
    mutes: Sequence[Mute] = (),
) -> Models:
    """A model for each series of a long or wide frame, by name. A series that gets none is named in a warning."""
    run = _Run(locals(), Paging())
    (points,) = run.read([frame], labels)
    fitted = run.train(points)
    of_series = [model for model in fitted if isinstance(model, Model)]
    models = Models({model.series: model for model in of_series if not is_family_model(model.series)})
    models.families = [model for model in of_series if is_family_model(model.series)]
    models.groups = [model for model in fitted if isinstance(model, GroupModel)]
    return models


@documented(BACKTEST, COMMON)
def detect(
    frame: Frame,
    *,
    history: Frame | None = None,
    split: float | None = None,
    models: Mapping[str, Model] | None = None,
    labels: Labels | None = None,
    report: str | Path | None = None,
    time_column: Names = (),
    series_column: Names = (),
    value_column: Names = (),
    label_column: str | None = None,
    series_name: str | None = None,
    time_format: str | None = None,
    input_timezone: str = TableOptions.input_timezone,
    decimal: str | None = None,
    encoding: str = TableOptions.encoding,
    sheet: Names = (),
    skip_bad_rows: bool = False,
    trials: int = TrainingOptions.trials,
    seed: int = TrainingOptions.seed,
    jobs: int | None = None,
    dask: str | None = None,
    members: Names | None = None,
    vote: Vote | None = None,
    share: float | None = None,
    false_alert_every: str | None = None,
    direction: Direction | None = None,
    min_absolute: float | None = None,
    min_relative: float | None = None,
    type: SeriesType | None = None,
    timezone: str | None = None,
    group: str | None = None,
    holidays: Holidays | None = None,
    rules: Sequence[Rule] = (),
    mutes: Sequence[Mute] = (),
) -> pd.DataFrame:
    """A row per scored point, in time order, with the columns of `outvote detect --output`.

    Points are replayed as the stream would score them. `attrs["in_sample"]` says whether they were also fitted on.

    Output:
        report: The path of an HTML report to write as well.
    """
    result = _Run(locals(), None if report is None else Paging()).backtest(frame, history, split, models, labels)
    if report is not None:
        from training.report import write_report

        write_report(result, Path(report), None if result.points.labels is None else _evaluate(result))
    table = as_frame(result)
    table.attrs["in_sample"] = result.in_sample
    return table


@documented(BACKTEST, COMMON)
def evaluate(
    frame: Frame,
    *,
    history: Frame | None = None,
    split: float | None = None,
    models: Mapping[str, Model] | None = None,
    labels: Labels | None = None,
    time_column: Names = (),
    series_column: Names = (),
    value_column: Names = (),
    label_column: str | None = None,
    series_name: str | None = None,
    time_format: str | None = None,
    input_timezone: str = TableOptions.input_timezone,
    decimal: str | None = None,
    encoding: str = TableOptions.encoding,
    sheet: Names = (),
    skip_bad_rows: bool = False,
    trials: int = TrainingOptions.trials,
    seed: int = TrainingOptions.seed,
    jobs: int | None = None,
    dask: str | None = None,
    members: Names | None = None,
    vote: Vote | None = None,
    share: float | None = None,
    false_alert_every: str | None = None,
    direction: Direction | None = None,
    min_absolute: float | None = None,
    min_relative: float | None = None,
    type: SeriesType | None = None,
    timezone: str | None = None,
    group: str | None = None,
    holidays: Holidays | None = None,
    rules: Sequence[Rule] = (),
    mutes: Sequence[Mute] = (),
) -> pd.DataFrame:
    """Run `detect`, and measure it against the labels: a row for the ensemble, and one for each member."""
    result = _Run(locals()).backtest(frame, history, split, models, labels)
    if result.points.labels is None:
        raise OutvoteError("evaluation needs labels: a column named label, or the argument labels")
    return _evaluate(result)


@documented(BACKTEST, COMMON)
def problems(
    frame: Frame,
    *,
    history: Frame | None = None,
    split: float | None = None,
    models: Mapping[str, Model] | None = None,
    labels: Labels | None = None,
    false_page_every: str = "7d",
    route_by: Names = (),
    time_column: Names = (),
    series_column: Names = (),
    value_column: Names = (),
    label_column: str | None = None,
    series_name: str | None = None,
    time_format: str | None = None,
    input_timezone: str = TableOptions.input_timezone,
    decimal: str | None = None,
    encoding: str = TableOptions.encoding,
    sheet: Names = (),
    skip_bad_rows: bool = False,
    trials: int = TrainingOptions.trials,
    seed: int = TrainingOptions.seed,
    jobs: int | None = None,
    dask: str | None = None,
    members: Names | None = None,
    vote: Vote | None = None,
    share: float | None = None,
    false_alert_every: str | None = None,
    direction: Direction | None = None,
    min_absolute: float | None = None,
    min_relative: float | None = None,
    type: SeriesType | None = None,
    timezone: str | None = None,
    group: str | None = None,
    holidays: Holidays | None = None,
    rules: Sequence[Rule] = (),
    mutes: Sequence[Mute] = (),
) -> pd.DataFrame:
    """A row per problem event that the stream would publish, with the fields of `outvote detect --problems`.

    Pages:
        false_page_every: How often all the series together may page by chance.
        route_by: Labels such as `team`, whose values divide each event into `parts`.
    """
    if not (budget := parse_duration(false_page_every)):
        raise OutvoteError("false_page_every must be longer than zero")
    paging = Paging(budget, route_by=(route_by,) if isinstance(route_by, str) else tuple(route_by))
    events = find_problems(_Run(locals(), paging).backtest(frame, history, split, models, labels), paging)
    table = pd.DataFrame(msgspec.to_builtins(events), columns=list(ProblemEvent.__struct_fields__))
    for name in "timestamp", "started":
        table[name] = pd.to_datetime(table[name], utc=True, format="ISO8601")
    return table


def _evaluate(result: Backtest) -> pd.DataFrame:
    from training.evaluation.metrics import evaluate

    return evaluate(result)


class _Run:
    """One call of the API. Each of its arguments goes to the dataclass that has a field of that name."""

    def __init__(self, arguments: Mapping[str, Any], paging: Paging | None = None) -> None:
        """Groups are fitted only with `paging`."""

        def fields_of(kind: type) -> dict[str, Any]:
            return {field.name: arguments[field.name] for field in fields(kind) if field.name in arguments}

        table = fields_of(TableOptions)
        for name in ("time_column", "series_column", "value_column"):
            table[name] = (table[name],) if isinstance(table[name], str) else tuple(table[name])
        self._table_options = TableOptions(**table)
        self._training_options = TrainingOptions(**fields_of(TrainingOptions))
        self._paging, self._rules = paging, choose_rules(arguments["rules"], **fields_of(Policy))
        self._mutes = arguments["mutes"]
        if not isinstance(self._mutes, Sequence) or not all(isinstance(each, Mute) for each in self._mutes):
            raise OutvoteError("mutes must be a list of outvote.Mute")

    def read(self, frames: list[Frame], labels: Labels | None) -> list[Points]:
        for frame in frames:
            if not isinstance(frame, Frame):
                raise OutvoteError(f"expected a pandas DataFrame or Series, not {type(frame).__name__}")
        sets = [read_frame(pd.DataFrame(frame), self._table_options) for frame in frames]
        if labels is None:
            return sets
        if not isinstance(labels, Labels):
            raise OutvoteError("labels must be a frame or a file of ranges: put a label per point in a column instead")
        return label(sets, read_ranges(Path(labels) if isinstance(labels, str) else labels, self._table_options))

    def train(self, points: Points) -> list[Model | GroupModel]:
        from training.job.groups import GroupTraining
        from training.job.hindsight import Hindsight
        from training.job.run import train

        groups = GroupTraining(self._rules, self._paging or Paging())
        options = self._training_options
        trained = train(
            points, self._rules, options, with_evidence=bool(self._paging), hindsight=Hindsight(self._mutes)
        )
        outcomes = sorted(groups.watch(trained), key=lambda outcome: outcome.series)
        if lacking := [
            outcome for outcome in outcomes if outcome.model is None and not is_family_model(outcome.series)
        ]:
            more = f" (nor have {len(lacking) - 1:,} more)" if lacking[1:] else ""
            warnings.warn(f"{lacking[0].series!r} has no model{more}: {lacking[0].reason}", stacklevel=3)
        return [*(outcome.model for outcome in outcomes if outcome.model), *groups.models()]

    def backtest(
        self,
        frame: Frame,
        history: Frame | None,
        split: float | None,
        models: Mapping[str, Model] | None,
        labels: Labels | None,
    ) -> Backtest:
        if sum(each is not None for each in (history, split, models)) > 1:
            raise OutvoteError("give only one of history, split and models")
        points, *past = self.read([frame] if history is None else [frame, history], labels)
        if models is None:
            return backtest(points, self.train, self._rules, next(iter(past), None), split, answers=self._mutes)
        if not isinstance(models, Mapping):
            raise OutvoteError("models must map names of series to models, as the result of fit does")
        own = [models[name] for name in points.names if name in models]
        shared = [*getattr(models, "families", ()), *getattr(models, "groups", ())]
        result = Backtest.run(points, [*own, *shared], self._rules, answers=self._mutes)
        if models and not result.models:
            raise OutvoteError(f"no model is for a series of the frame, such as {points.names[0]!r}")
        return result
