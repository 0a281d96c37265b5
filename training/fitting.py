"""From one series' history to its model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace
from sklearn import config_context

from detectors.core.errors import OutvoteError
from detectors.core.points import Flags, Series
from detectors.core.records import Records, raw
from detectors.core.rules import Policy
from detectors.core.verdicts import Status
from detectors.engine import CHUNK
from detectors.members import online_members
from detectors.model import Baseline, Model
from detectors.pipeline import Batch, Trace, run_pipeline
from detectors.stages.baseline.stage import EXPECTED
from detectors.stages.calibration.stage import LEAST_HISTORY
from detectors.stages.calibration.tails import WARM_UP
from detectors.stages.preprocess.counters import is_counter
from detectors.stages.preprocess.flatline import Motion
from detectors.stages.preprocess.stage import PREPROCESSED, preprocess
from detectors.stages.preprocess.timeline import JUMP_DOUBT, JUMP_STEPS
from detectors.state.store import SeriesState
from training.analysis.resample import infer_step, usual_gap
from training.analysis.seasonality import fit_seasons
from training.analysis.trend import fit_slope
from training.members import fit_member, resolve
from training.members.history import History

EXTREME_SHARE = 0.99  # of the history's residuals are smaller than what counts as extreme
LIBRARIES = ("numpy", "scipy", "scikit-learn", "statsmodels", "thymeboost")


class TooLittleHistory(OutvoteError):
    pass


@dataclass(frozen=True)
class Hyperparameters:
    """What tuning on labels may decide in place of the fitting's defaults."""

    parameters: dict[str, dict[str, float | int | str]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    threshold: float = 1.0
    patience: float = 1.0


def fit(series: Series, policy: Policy = Policy(), hyperparameters: Hyperparameters = Hyperparameters()) -> Model:  # noqa: B008
    """Fit a model, leaving labelled incidents out. The same points always give the same model."""
    names = resolve(policy.members)
    series = _without_wild_end(series)
    if series.labels is not None:
        series = Series(series.name, series.times, np.where(series.labels, np.nan, series.values))
    model = _fit_baseline(series, policy)
    history = extract_features(series, model, policy)
    # scikit-learn would otherwise check each tree's parameters and input again.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        members = [fit_member(name, history, hyperparameters.parameters.get(name, {})) for name in names]
    model = replace(
        model,
        members=tuple(
            replace(member, weight=hyperparameters.weights.get(member.name, member.weight)) for member in members
        ),
        baseline=replace(model.baseline, extreme=float(np.quantile(history.expected["severity"], EXTREME_SHARE))),
        threshold=hyperparameters.threshold,
        patience=hyperparameters.patience,
    )
    state = SeriesState.of_one(model, policy)
    for _ in traces(state, series):
        pass  # only what the state learns is wanted
    return replace(model, warm_state=state.warm_state(0), libraries=_versions())


def extract_features(series: Series, model: Model, policy: Policy) -> History:
    """Run the online members over the history, for its views and to find the incidents in it."""
    state, parts = SeriesState.of_one(replace(model, members=online_members(["default"]), warm_state={}), Policy()), []
    for part in traces(state, series):
        usable = _is_learned_from(part.preprocessed)
        calm = ~part.decisions["anomaly"] & (part.preprocessed["motion"] == Motion.MOVING)
        parts.append((usable, raw(part.expected)[usable], part.views[usable], calm[usable]))
    usable, expected, views, normal = map(np.concatenate, zip(*parts, strict=True))
    normal[: min(WARM_UP, len(normal) // 4)] = False  # the running spreads have not settled
    return History(series.times[usable], model.step, model.baseline, expected.view(EXPECTED), views, normal)


def traces(state: SeriesState, series: Series) -> Iterator[Trace]:
    """Run a history through a state's only row, in parts: a whole trace takes forty times the history's memory."""
    for start in range(0, len(series), CHUNK):
        part = series[start : start + CHUNK]
        yield run_pipeline(state, Batch.of(np.zeros(len(part), np.int32), part.times, part.values))


def _preprocessed(series: Series, model: Model, policy: Policy) -> Records:
    batch = Batch.of(np.zeros(len(series), np.int32), series.times, series.values)
    preprocessed = np.zeros(len(series), PREPROCESSED)
    preprocess(SeriesState.of_one(model, policy).timelines, *batch, preprocessed)
    return preprocessed


def _is_learned_from(preprocessed: Records) -> Flags:
    """The points that the engine learns from. A counter's reset is preprocessed, but has no value."""
    return np.isfinite(preprocessed["value"]) & (preprocessed["status"] <= Status.WARMING)


def _without_wild_end(series: Series) -> Series:
    """A few timestamps that jump ahead may be wrong, and would put off the time at which the model takes effect."""
    gaps = np.diff(series.times)
    if not gaps.any():
        return series
    jump = max(JUMP_STEPS * float(np.median(gaps[gaps > 0])), 2 * usual_gap(series.times))
    wild = np.flatnonzero(gaps > jump)
    wild = wild[wild >= len(gaps) - JUMP_DOUBT]
    return series[: wild[0] + 1] if len(wild) else series


def _fit_baseline(series: Series, policy: Policy) -> Model:
    known = series[np.isfinite(series.values)]
    known = known[np.diff(known.times, prepend=known.times[:1] - 1) > 0]
    _require_points(len(known))
    step = infer_step(known.times)
    counter = is_counter(known.values, step) if policy.type == "auto" else policy.type == "counter"
    model = Model(series.name, int(series.times[0]), int(series.times[-1]), len(known), step, counter, Baseline(), ())
    model = replace(model, usual_gap=usual_gap(known.times))
    preprocessed = _preprocessed(known, model, policy)
    usable = _is_learned_from(preprocessed)
    times, values = known.times[usable], preprocessed["value"][usable]
    _require_points(len(times) + counter)

    centre = float(np.median(values))
    unit = float(np.abs(values - centre).mean()) or abs(centre) or 1.0
    seasons, rest, holdout_ratio = fit_seasons(times, (values - centre) / unit, step, policy.timezone)
    origin, slope = int(np.median(times)), fit_slope(times, rest, step)
    return replace(
        model,
        baseline=Baseline(centre, unit, origin, slope, seasons, policy.timezone, holdout_ratio, extreme=1.0),
    )


def _require_points(count: int) -> None:
    if count < LEAST_HISTORY:
        raise TooLittleHistory(f"it needs {LEAST_HISTORY} usable points and has {count}")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
