"""Outvote from Python, on pandas frames. It reads no settings and needs no server."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from detectors.core.rules import Rule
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


def fit(frame: Frame, *, labels: Labels | None = None, **options: Any) -> dict[str, Model]:
    """A model for each series of a long or wide frame, by name. A series that gets none is named in a warning.

    `labels` is a frame or a file of known incidents, with the columns series, start and end. The options are the
    command line's, with underscores: those for tables (`time_column`), for fitting (`trials`, `jobs`), the fields of a
    rule (`members`, `vote`, `timezone`), and `rules`, a list of `Rule`.
    """
    run = _Run(options)
    (points,) = run.read([frame], labels)
    return {model.series: model for model in run.train(points)}


def detect(
    frame: Frame,
    *,
    history: Frame | None = None,
    split: float | None = None,
    models: Mapping[str, Model] | None = None,
    labels: Labels | None = None,
    report: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row per scored point, in time order, with the columns of `outvote detect --output`.

    Points are replayed as the stream would, with `models` from `fit`, or with models fitted on `history` or on the
    first `split` of each series. With none of the three, the result is in-sample, and `attrs["in_sample"]` says so.
    `report` names an HTML page to write. The other options are those of `fit`.
    """
    result = _Run(options).backtest(frame, history, split, models, labels)
    if report is not None:
        from training.report import write_report

        write_report(result, Path(report), None if result.points.labels is None else _evaluate(result))
    table = as_frame(result)
    table.attrs["in_sample"] = result.in_sample
    return table


def evaluate(
    frame: Frame,
    *,
    history: Frame | None = None,
    split: float | None = None,
    models: Mapping[str, Model] | None = None,
    labels: Labels | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Run `detect`, and measure it against the labels: a row for the ensemble, and one for each member."""
    result = _Run(options).backtest(frame, history, split, models, labels)
    if result.points.labels is None:
        raise OutvoteError("evaluation needs labels: a column named label, or the argument labels")
    return _evaluate(result)


def _evaluate(result: Backtest) -> pd.DataFrame:
    from training.evaluation import metrics as evaluation

    return evaluation.evaluate(result)


class _Run:
    """One call's options, sorted by what they steer."""

    def __init__(self, options: dict[str, Any]) -> None:
        def take(kind: type) -> dict[str, Any]:
            return {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}

        for name in options.keys() & {"time_column", "series_column", "value_column"}:
            options[name] = (options[name],) if isinstance(options[name], str) else tuple(options[name])
        self._layout, self._effort = TableOptions(**take(TableOptions)), TrainingOptions(**take(TrainingOptions))
        rules: Sequence[Rule] = options.pop("rules", ())
        self._rules = choose_rules(rules, **options)

    def read(self, frames: list[Frame], labels: Labels | None) -> list[Points]:
        for frame in frames:
            if not isinstance(frame, Frame):
                raise OutvoteError(f"expected a pandas DataFrame or Series, not {type(frame).__name__}")
        sets = [read_frame(pd.DataFrame(frame), self._layout) for frame in frames]
        if labels is None:
            return sets
        if not isinstance(labels, Labels):
            raise OutvoteError("labels must be a frame or a file of ranges: put a label per point in a column instead")
        return label(sets, read_ranges(Path(labels) if isinstance(labels, str) else labels, self._layout))

    def train(self, points: Points) -> list[Model]:
        from training.job.run import train

        outcomes = sorted(train(points, self._rules, self._effort), key=lambda outcome: outcome.series)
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
