"""What the stream would have said about some points: fit on the past, then replay through the engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detectors.answers.given import Answer
from detectors.core.errors import OutvoteError
from detectors.core.names import family_model_name
from detectors.core.points import UNDECLARED, Declared, DeclaredTypes, Points
from detectors.core.rules import Rules
from detectors.core.verdicts import COLUMNS, Verdicts
from detectors.engine import Engine
from detectors.groups.model import GroupModel
from detectors.model import Model
from training.sources.merging import in_time_order, of_series, tidied

POINTS_AT_ONCE = 1 << 20  # bounds the engine's copies of its input and results

Trainer = Callable[[Points], Iterable[Model | GroupModel]]


@dataclass(frozen=True)
class Backtest:
    points: Points  # in time order
    verdicts: Verdicts  # one for each point; `verdicts.rows` equals `points.series`
    models: dict[str, Model]  # a series that has none was scored by the online members
    rules: Rules
    in_sample: bool = False  # the models were fitted on the points that they scored
    declared: DeclaredTypes = field(default_factory=dict)
    groups: Sequence[GroupModel] = ()
    answers: Sequence[Answer] = ()

    @classmethod
    def run(
        cls,
        points: Points,
        models: Iterable[Model | GroupModel],
        rules: Rules,
        in_sample: bool = False,
        declared: DeclaredTypes = UNDECLARED,
        answers: Sequence[Answer] = (),
    ) -> "Backtest":
        points, engine = in_time_order(points), Engine(rules)
        engine.rows(points.names)
        engine.answers.set(answers)
        models = list(models)
        by_name = _models_of(points.names, {model.series: model for model in models if isinstance(model, Model)})
        groups = [model for model in models if isinstance(model, GroupModel)]
        for model in by_name.values():
            engine.install(model, in_sample)
        types = np.array([declared.get(name, Declared.NOTHING) for name in points.names], np.uint8)
        columns: dict[str, Any] = {}
        for first in range(0, len(points), POINTS_AT_ONCE):
            part = points[first : first + POINTS_AT_ONCE]
            verdicts = engine.process(part.series, part.times, part.values, types[part.series])
            columns = columns or {name: np.empty(len(points), getattr(verdicts, name).dtype) for name in COLUMNS}
            for name, column in columns.items():
                column[first : first + len(part)] = getattr(verdicts, name)
        return cls(
            points,
            Verdicts(**columns, ensembles=verdicts.ensembles),
            by_name,
            rules,
            in_sample,
            declared,
            groups,
            answers,
        )


def backtest(
    points: Points,
    trainer: Trainer,
    rules: Rules,
    history: Points | None = None,
    split: float | None = None,
    declared: DeclaredTypes = UNDECLARED,
    answers: Sequence[Answer] = (),
) -> Backtest:
    """Fit on `history`, or on the first share of each series, or else on the very points that are scored."""
    if history is not None and split is not None:
        raise OutvoteError("give a history or a split, not both")
    if history is None and split is None:
        # The result may be judged by these labels, so fitting must not see them.
        return Backtest.run(points, trainer(replace(points, labels=None)), rules, True, declared, answers)
    past, live = (_history_of(points, history), points) if history is not None else _split(points, split or 0)
    return Backtest.run(live, trainer(past) if len(past) else (), rules, False, declared, answers)


def _models_of(names: list[str], fitted: dict[str, Model]) -> dict[str, Model]:
    """Each series' own, or else its family's."""
    models = {name: fitted[name] for name in names if name in fitted}
    for name in (name for name in names if name not in fitted):
        if family := fitted.get(family_model_name(name) or ""):
            models[name] = family.inherited_by(name)
    return models


def _history_of(points: Points, history: Points) -> Points:
    if len(points.names) == len(history.names) == 1:
        return replace(history, names=points.names)  # such series are named after their files, which differ
    families = set(map(family_model_name, points.names)) - {None}
    wanted = {*points.names, *(name for name in history.names if families and family_model_name(name) in families)}
    if wanted.isdisjoint(history.names):
        raise OutvoteError(
            f"the history has none of the series to score: it has {history.names[0]!r}, and not {points.names[0]!r}"
        )
    return of_series(history, wanted.__contains__)


def _split(points: Points, share: float) -> tuple[Points, Points]:
    """Each series' first share of points, and the rest. Points that share a time stay together."""
    if not 0 <= share < 1:
        raise OutvoteError(f"the split is the share of each series to fit on, from 0 up to 1, and cannot be {share}")
    if not share:
        return points[:0], points
    first_live = {series.name: series.times[int(share * len(series))] for series in points.by_series()}
    past = points.times < np.array([first_live[name] for name in points.names])[points.series]
    return tidied(points[past]), points[~past]
