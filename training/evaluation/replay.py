"""One series through the engine's stages, with all that they worked out on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from detectors.core.points import Series, Values
from detectors.core.rules import Policy
from detectors.core.verdicts import Status, Verdicts
from detectors.engine import CHUNK
from detectors.model import Model
from detectors.pipeline import Trace, run_pipeline
from detectors.state.store import SeriesState


@dataclass(frozen=True)
class Replay:
    verdicts: Verdicts
    member_scores: dict[str, Values]
    trend: Values
    seasonal: Values


def traces(state: SeriesState, series: Series) -> Iterator[Trace]:
    """`trace` a part at a time, as a whole trace takes forty times the series' memory."""
    return (trace(state, series[start : start + CHUNK]) for start in range(0, len(series), CHUNK))


def trace(state: SeriesState, series: Series) -> Trace:
    """Run a series through the only row of a state."""
    times, values = np.array(series.times, np.int64), np.array(series.values, float)
    return run_pipeline(state, np.zeros(len(series), np.int32), times, values, np.zeros(len(series), bool))


def replay(series: Series, model: Model | None, policy: Policy, in_sample: bool = False) -> Replay:
    """Judge a series as the engine does. Unless `in_sample`, points in the training range are judged online."""
    if model and not in_sample and len(series) and series.times[0] <= model.end:
        covered = series.times <= model.end
        return _joined(replay(series[covered], None, policy), replay(series[~covered], model, policy))
    state = SeriesState.of_one(model, policy)
    if in_sample:
        state.revisit(np.zeros(1, np.int32))
    traced = trace(state, series)
    verdicts = traced.verdicts(state, np.zeros(len(series), np.int32), series.times)
    scored = verdicts.status == Status.SCORED
    scores = {name: np.abs(traced.member_scores[:, slot]) * scored for slot, name in enumerate(verdicts.ensembles[0])}
    trend, seasonal = (np.where(scored, traced.expected[part], np.nan) for part in ("trend", "seasonal"))
    return Replay(verdicts, scores, trend, seasonal)


def mean_absolute_error(model: Model, series: Series, policy: Policy) -> float:
    """The mean distance of these points from what the model expects of them."""
    verdicts = replay(series, model, policy, in_sample=True).verdicts
    errors = np.abs(verdicts.value - verdicts.expected)[verdicts.status == Status.SCORED]
    return float(errors.mean()) if len(errors) else 0.0


def _joined(online: Replay, trained: Replay) -> Replay:
    later = replace(trained.verdicts, ensemble=trained.verdicts.ensemble + 1)
    verdicts = replace(Verdicts.join([online.verdicts, later]), ensembles=online.verdicts.ensembles + later.ensembles)
    earlier = np.zeros(len(online.verdicts))
    return Replay(
        verdicts,
        {
            name: np.append(online.member_scores.get(name, earlier), each)
            for name, each in trained.member_scores.items()
        },
        np.append(online.trend, trained.trend),
        np.append(online.seasonal, trained.seasonal),
    )
