"""Outvote from Python, on pandas frames. It reads no settings and needs no server."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import pandas as pd

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from detectors.core.rules import Policy, Rule
from detectors.model import Model
from outvote.choices import choose_rules
from training.evaluation.backtest import Backtest, backtest
from training.evaluation.output import as_frame
from training.job.options import TrainingOptions
from training.sources.labels import label, read_ranges
from training.sources.tabular.options import TableOptions
from training.sources.tabular.tables import read_frame

Frame: TypeAlias = pd.DataFrame | pd.Series
Labels: TypeAlias = pd.DataFrame | str | Path
Names: TypeAlias = str | Sequence[str]
Vote: TypeAlias = Literal["learned", "weighted", "share", "mean", "max"]
Direction: TypeAlias = Literal["both", "up", "down"]
SeriesType: TypeAlias = Literal["auto", "gauge", "counter"]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_BACKTEST_DOC = """
What to fit on (at most one; with none, the result is in-sample):
    history: A frame of earlier points to fit on.
    split: The share of each series to fit on. The rest is scored, and 0 fits nothing.
    models: The result of `fit`, to use in place of fitting.
"""
_COMMON_DOC = """
The data:
    frame: A long or wide DataFrame, or a Series. The times may be its index.
    labels: Known incidents: a frame or a file with the columns series, start and end.

How to read it (by default, inferred from the frame):
    time_column: The column of times, or a date column and a time column.
    series_column: The column or columns that tell series apart.
    value_column: The column or columns of values.
    label_column: The column that is 1 during known incidents.
    series_name: What to call a frame's only series.
    time_format: A strptime format such as "%d/%m/%Y %H:%M", or "s", "ms", "us", "ns" or "excel".
    input_timezone: The zone of times that name none.
    decimal: The decimal mark of numbers that are text: "." or ",".
    encoding: The encoding of a `labels` file.
    skip_bad_rows: Log the rows that cannot be read, and go on without them.

Fitting:
    trials: The tuning budget for each series with labels. 0 turns tuning off.
    seed: The seed for tuning.
    jobs: The most processes. None is one per core, within a memory budget.
    dask: The address of a Dask scheduler to fit on.

Detection, for every series (None leaves the choice to `rules`, and then to the default):
    members: The members that vote, as a list or with commas. "default" and "full" name sets of them.
    vote: How the members' scores are combined.
    share: With the "share" vote, the share of members that must say yes.
    false_alert_every: Sensitivity, as the time between false alerts on one series, such as "30d".
    direction: Which deviations count.
    min_absolute: The least distance from the expected value that counts, in the series' units.
    min_relative: The least distance that counts, as a share of the expected value.
    type: "counter" scores a cumulative count as a rate, and "auto" decides for each series.
    timezone: The zone whose clock the daily and weekly seasons follow.

Detection, for some series:
    rules: A list of `Rule`. Each field comes from the first matching rule that sets it.

Bad input raises `OutvoteError`.
"""


def _documented(*sections: str) -> Callable[[_Function], _Function]:
    """Append the descriptions of shared parameters to a function's docstring."""

    def append(function: _Function) -> _Function:
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n" + "".join(sections)
        return function

    return append


@_documented(_COMMON_DOC)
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
    rules: Sequence[Rule] = (),
) -> dict[str, Model]:
    """A model for each series of a long or wide frame, by name. A series that gets none is named in a warning."""
    run = _Run(locals())
    (points,) = run.read([frame], labels)
    return {model.series: model for model in run.train(points)}


@_documented(_BACKTEST_DOC, _COMMON_DOC)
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
    rules: Sequence[Rule] = (),
) -> pd.DataFrame:
    """A row per scored point, in time order, with the columns of `outvote detect --output`.

    Points are replayed as the stream would score them. `attrs["in_sample"]` says whether they were also fitted on.

    Output:
        report: The path of an HTML report to write as well.
    """
    result = _Run(locals()).backtest(frame, history, split, models, labels)
    if report is not None:
        from training.report import write_report

        write_report(result, Path(report), None if result.points.labels is None else _evaluate(result))
    table = as_frame(result)
    table.attrs["in_sample"] = result.in_sample
    return table


@_documented(_BACKTEST_DOC, _COMMON_DOC)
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
    rules: Sequence[Rule] = (),
) -> pd.DataFrame:
    """Run `detect`, and measure it against the labels: a row for the ensemble, and one for each member."""
    result = _Run(locals()).backtest(frame, history, split, models, labels)
    if result.points.labels is None:
        raise OutvoteError("evaluation needs labels: a column named label, or the argument labels")
    return _evaluate(result)


def _evaluate(result: Backtest) -> pd.DataFrame:
    from training.evaluation.metrics import evaluate

    return evaluate(result)


class _Run:
    """One call of the API. Each of its arguments goes to the dataclass that has a field of that name."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        def fields_of(kind: type) -> dict[str, Any]:
            return {field.name: arguments[field.name] for field in fields(kind)}

        table = fields_of(TableOptions)
        for name in ("time_column", "series_column", "value_column"):
            table[name] = (table[name],) if isinstance(table[name], str) else tuple(table[name])
        self._table_options = TableOptions(**table)
        self._training_options = TrainingOptions(**fields_of(TrainingOptions))
        self._rules = choose_rules(arguments["rules"], **fields_of(Policy))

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

    def train(self, points: Points) -> list[Model]:
        from training.job.run import train

        outcomes = sorted(train(points, self._rules, self._training_options), key=lambda outcome: outcome.series)
        if lacking := [outcome for outcome in outcomes if outcome.model is None]:
            more = f" (nor have {len(lacking) - 1:,} more)" if lacking[1:] else ""
            warnings.warn(f"{lacking[0].series!r} has no model{more}: {lacking[0].reason}", stacklevel=3)
        return [outcome.model for outcome in outcomes if outcome.model]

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
            return backtest(points, self.train, self._rules, next(iter(past), None), split)
        if not isinstance(models, Mapping):
            raise OutvoteError("models must map names of series to models, as the result of fit does")
        if models and models.keys().isdisjoint(points.names):
            raise OutvoteError(f"no model is for a series of the frame, such as {points.names[0]!r}")
        return Backtest.run(points, (models[name] for name in points.names if name in models), self._rules)
