"""One series through an engine of its own."""

import numpy as np

from detectors.core.points import Series
from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Verdicts
from detectors.engine import Engine
from detectors.model import Model


def replay(
    series: Series,
    model: Model | None,
    policy: Policy,
    in_sample: bool = False,
    counter: bool = False,
    explain: bool = False,
) -> Verdicts:
    """`counter` says that the series' producer declares it one. The rest are as for `Engine`'s methods."""
    engine = Engine(Rules.of(policy))
    if model:
        engine.install(model, in_sample)
    rows = engine.rows([model.series if model else series.name]).repeat(len(series))
    return engine.process(rows, series.times, series.values, np.full(len(series), counter, np.uint8), explain=explain)
