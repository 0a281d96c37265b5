"""From one series' history to its model."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace
from sklearn import config_context

from detectors.core.calendars import Clock, read_clock
from detectors.core.errors import OutvoteError
from detectors.core.holidays import on_holidays
from detectors.core.points import Flags, Series, Times, Values
from detectors.core.records import Records, raw
from detectors.core.rules import Policy
from detectors.core.verdicts import Status
from detectors.engine import CHUNK
from detectors.members import online_members
from detectors.model import Baseline, Model, pack, unpack
from detectors.pipeline import Trace, run_pipeline
from detectors.stages.baseline.hour_of_day import HOURS
from detectors.stages.baseline.stage import EXPECTED
from detectors.stages.calibration.stage import LEAST_HISTORY
from detectors.stages.calibration.tails import WARM_UP
from detectors.stages.preprocess.counters import Type, is_counter
from detectors.stages.preprocess.flatline import Motion
from detectors.stages.preprocess.stage import PREPROCESSED, preprocess
from detectors.stages.preprocess.timeline import JUMP_DOUBT, JUMP_STEPS
from detectors.state.store import SeriesState
from training.analysis.holidays import fit_holiday_profile
from training.analysis.noise import fit_proportion, fit_weekday_spreads, scale_of
from training.analysis.outliers import find_incidents, without_wild
from training.analysis.resample import infer_step, usual_gap
from training.analysis.seasonality import fit_seasons
from training.analysis.trend import fit_slope
from training.members import fit_member, resolve
from training.members.history import History
from training.replay import batch_of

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


def fit(
    series: Series,
    policy: Policy = Policy(),  # noqa: B008
    hyperparameters: Hyperparameters = Hyperparameters(),
    earlier: Model | None = None,
) -> Model:
    """Fit a model, leaving muted points and labelled and plain incidents out. The same input gives the same model.

    If the history has no holiday, what an `earlier` model knew of them is kept.
    """
    names = resolve(policy.members)
    series = _without_wild_end(series)
    if series.labels is not None:
        series = _without(series, series.labels)
    model, incidents = _fit_baseline(series, policy)
    if len(incidents) and model.points - len(incidents) > LEAST_HISTORY and not (model.counter or model.rising):
        series = _without(series, np.isin(series.times, incidents))
        model, _ = _fit_baseline(series, policy)
    if policy.holidays:
        model = replace(model, baseline=_fit_holidays(series, model, policy, earlier))
    history = extract_features(series, model, policy)
    if (baseline := _fit_noise(model.baseline, history)) != model.baseline:
        model = replace(model, baseline=baseline)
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
    parts = []
    for part in traces(_online_state(model, policy), series):
        usable = _is_learned_from(part.preprocessed)
        calm = ~part.decisions["anomaly"] & (part.preprocessed["motion"] == Motion.MOVING) & ~part.expected["holiday"]
        parts.append((usable, raw(part.expected)[usable], part.views[usable], calm[usable]))
    usable, expected, views, normal = map(np.concatenate, zip(*parts, strict=True))
    normal[: min(WARM_UP, len(normal) // 4)] = False  # the running spreads have not settled
    return History(series.times[usable], model.step, model.baseline, expected.view(EXPECTED), views, normal)


def _online_state(model: Model, policy: Policy) -> SeriesState:
    plain = Policy(vote="weighted", type=policy.type, holidays=policy.holidays, timezone=policy.timezone)
    return SeriesState.of_one(replace(model, members=online_members(["default"]), warm_state={}), plain)


def traces(state: SeriesState, series: Series) -> Iterator[Trace]:
    """Run a history through a state's only row, in parts: a whole trace takes forty times the history's memory."""
    for start in range(0, len(series), CHUNK):
        yield run_pipeline(state, batch_of(series[start : start + CHUNK]))


def _preprocessed(series: Series, state: SeriesState) -> Records:
    preprocessed = np.zeros(len(series), PREPROCESSED)
    preprocess(state.timelines, state.named, *batch_of(series), preprocessed)
    return preprocessed


def type_of(series: Series, policy: Policy) -> int:
    """What the stream would take the series for by the end of its history."""
    state = SeriesState.of_one(None, Policy(type=policy.type), series.name)
    _preprocessed(series, state)
    return int(state.timelines["type"][0])


def scored_values(series: Series, kind: int) -> tuple[Times, Values]:
    """What the engine would learn from, if it took the series for this `Type`."""
    state = SeriesState.of_one(None, Policy(), series.name)
    state.timelines["type"], state.timelines["pinned"] = kind or Type.GAUGE, True
    preprocessed = _preprocessed(series, state)
    usable = _is_learned_from(preprocessed) & (True if series.labels is None else ~series.labels)
    return series.times[usable], preprocessed["value"][usable]


def _without(series: Series, left_out: Flags) -> Series:
    return dataclasses.replace(series, values=np.where(left_out, np.nan, series.values), labels=None)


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


def _fit_baseline(series: Series, policy: Policy) -> tuple[Model, Times]:
    """A model with no members yet, and the times of the plain incidents in the history."""
    known = series[np.isfinite(series.values)]
    known = known[np.diff(known.times, prepend=known.times[:1] - 1) > 0]
    _require_points(len(known))
    step, kind = infer_step(known.times), type_of(known, policy)
    model = Model(
        series.name, int(series.times[0]), int(series.times[-1]), len(known), step, is_counter(kind), Baseline(), ()
    )
    model = replace(model, rising=kind == Type.RISING, usual_gap=usual_gap(known.times))
    preprocessed = _preprocessed(known, SeriesState.of_one(model, policy))
    usable = _is_learned_from(preprocessed)
    _require_points(int(usable.sum()) + (model.counter or model.rising))
    ordinary = usable & ~on_holidays(policy.holidays, policy.timezone, known.times) if policy.holidays else usable
    usable = ordinary if np.count_nonzero(ordinary) >= LEAST_HISTORY else usable
    times, values = known.times[usable], without_wild(preprocessed["value"][usable])

    centre = float(np.median(values))
    unit = float(np.abs(values - centre).mean()) or abs(centre) or 1.0
    seasons, rest, holdout_ratio = fit_seasons(times, (values - centre) / unit, step, policy.timezone)
    origin, slope = int(np.median(times)), fit_slope(times, rest, step)
    baseline = Baseline(centre, unit, origin, slope, seasons, policy.timezone, holdout_ratio, extreme=1.0)
    clipped_off = (preprocessed["value"][usable] - values) / unit
    incidents = find_incidents(times, rest + clipped_off - slope * (times - origin), step)
    return replace(model, baseline=baseline), times[incidents]


def _fit_holidays(series: Series, model: Model, policy: Policy, earlier: Model | None) -> Baseline:
    baseline, blank = model.baseline, replace(model.baseline, holiday=pack(np.zeros(HOURS)))
    history = extract_features(series, replace(model, baseline=blank), policy)
    points = history.expected[history.expected["holiday"] & (np.arange(len(history.times)) > WARM_UP)]
    errors = points["residual"] * points["scale"] - (1 - points["holiday_share"]) * points["holiday_change"]
    profile = fit_holiday_profile(points["wall"], errors, model.step)
    if profile is None and earlier and (earlier.counter, earlier.rising) == (model.counter, model.rising):
        profile = unpack(earlier.baseline.holiday) * earlier.baseline.unit / baseline.unit
    return baseline if profile is None or not profile.any() else replace(baseline, holiday=pack(profile))


def _fit_noise(baseline: Baseline, history: History) -> Baseline:
    """Whether the seasons multiply, which shows in noise that grows with them, and each weekday's spread."""
    settled = history.expected[WARM_UP:]
    if len(settled) < WARM_UP:
        return baseline
    residuals: Values = settled["residual"]
    mean = float(np.median(settled["trend"]))
    if (baseline.seasons or baseline.slope) and settled["lowest"][-1] >= 0 and mean > 0:
        shares = (settled["trend"] + settled["seasonal"]) / mean
        if proportion := fit_proportion(residuals, shares):
            baseline = replace(baseline, proportion=proportion, mean=mean)
            residuals = residuals / scale_of(proportion, settled["trend"] / mean)
    wall = np.maximum.accumulate(read_clock(Clock.WALL, history.times[WARM_UP:], baseline.timezone))
    return replace(baseline, weekday_spreads=fit_weekday_spreads(wall, residuals))


def _require_points(count: int) -> None:
    if count < LEAST_HISTORY:
        raise TooLittleHistory(f"it needs {LEAST_HISTORY} usable points and has {count}")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
