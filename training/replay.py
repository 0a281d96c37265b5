"""One series through an engine of its own."""

from collections.abc import Iterable

import numpy as np

from detectors.answers.given import Answer
from detectors.core.points import Series
from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Verdicts
from detectors.engine import Engine
from detectors.model import Model
from detectors.pipeline import Batch


def replay(
    series: Series,
    model: Model | None,
    policy: Policy,
    in_sample: bool = False,
    explain: bool = False,
    answers: Iterable[Answer] = (),
) -> Verdicts:
    """`in_sample` and `explain` are as for `Engine`'s methods."""
    engine = Engine(Rules.of(policy))
    engine.answers.set(answers)
    if model:
        engine.install(model, in_sample)
    engine.rows([model.series if model else series.name])
    return engine.process(*batch_of(series), explain=explain)


def batch_of(series: Series) -> Batch:
    """For a state whose only row is this series."""
    return Batch.of(
        np.zeros(len(series), np.int32),
        series.times,
        series.values,
        np.full(len(series), series.declared, np.uint8),
        muted=series.muted,
    )
