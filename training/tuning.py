"""Tuning on labelled incidents: a search on earlier data, and later data decides whether that was a gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt, log
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs
from scipy.ndimage import gaussian_filter

from detectors.core.points import Series
from detectors.core.rules import Policy
from detectors.model import Model
from training.evaluation.breakdown import runs
from training.evaluation.metrics import EventCounts, count_events
from training.fitting import Hyperparameters, TooLittleHistory, fit
from training.members import search_space
from training.replay import replay

if TYPE_CHECKING:
    from optuna import Trial

LEAST_INCIDENTS = 3  # two to learn from and one to check against
LATER_SHARE = 1 / 3  # of the incidents, held back for the check
FALSE_ALERT_COST = 0.6  # in caught incidents: the trade that leaves a fleet's event F1 as it is, when that is 0.75
THRESHOLDS = (0.64, 2.0)  # times the default threshold
PATIENCES = (0.125, 4.0)  # times the delay before an incident resolves
BLUR = 0.7  # cells of the grid: a choice is judged with its neighbours, as a lone peak is mostly luck
WEIGHTS = (0.25, 2.0)  # times a member's default weight
THRESHOLD_TRIM = (0.8, 1.25)  # times the grid's threshold, which other weights may want moved
WEIGHT_SHARE, PARAMETER_SHARE = 0.28, 0.07  # of the trials. Parameters get few, as each needs a new fit
LEAST_GAIN = 0.02  # of the incidents, for a later stage to be taken: of many choices, one always gains a little by luck
DISTANCE_COST = 0.01  # of the incidents, at a range's edge, so that of equal choices the nearest the default wins


@dataclass(frozen=True)
class Tuning:
    """`choices` is None where the default did as well on the later data. The figures are event F1 on that data."""

    choices: Hyperparameters | None
    default_f1: float
    tuned_f1: float

    def describe(self) -> dict[str, Any]:
        return {"tuned": self.choices is not None, "default_f1": self.default_f1, "tuned_f1": self.tuned_f1}


def tune(series: Series, policy: Policy, trials: int, seed: int) -> Tuning | None:
    """None for a series with too few labelled incidents to learn from."""
    if not trials or series.labels is None:
        return None
    starts, stops = runs(series.labels)
    if len(starts) < LEAST_INCIDENTS:
        return None
    first_later = len(starts) - round(len(starts) * LATER_SHARE)
    cut = (stops[first_later - 1] + starts[first_later]) // 2
    earlier, later = series[:cut], series[cut:]
    try:
        default = fit(earlier, policy)
    except TooLittleHistory:
        return None
    choices = _Search(earlier, policy, default, seed).run(trials)
    before, after = (_count(model, later, policy) for model in (default, fit(earlier, policy, choices)))
    return Tuning(choices if _net_catches(after) > _net_catches(before) else None, before.f1, after.f1)


def _net_catches(counts: EventCounts) -> float:
    """Not the series' own F1: where that is low, it would trade any number of false alerts for one more catch."""
    return (counts.caught - FALSE_ALERT_COST * counts.false_alerts) / counts.events


def _count(model: Model, series: Series, policy: Policy, in_sample: bool = False) -> EventCounts:
    assert series.labels is not None
    return count_events(series.labels, replay(series, model, policy, in_sample).alert, series.times)


class _Search:
    """In three stages, from what most often helps to what costs most: when to alert, weights, members' parameters."""

    def __init__(self, series: Series, policy: Policy, default: Model, seed: int) -> None:
        self._series, self._policy, self._default, self._seed = series, policy, default, seed
        self._weights = {member.name: member.weight for member in default.members}
        self._best = Hyperparameters()
        self._best_objective = self._objective(self._best)

    def run(self, trials: int) -> Hyperparameters:
        for_weights = int(trials * WEIGHT_SHARE)
        for_parameters = int(trials * PARAMETER_SHARE) if any(map(search_space, self._weights)) else 0
        self._sweep(trials - for_weights - for_parameters)
        self._stage(self._with_weights, for_weights)
        self._stage(self._with_parameters, for_parameters)
        return self._best

    def _sweep(self, trials: int) -> None:
        """Two numbers are few enough for a grid, which shows broad gains that scattered trials cannot."""
        patiences = np.geomspace(*PATIENCES, max(1, isqrt(trials * 2 // 3))).tolist()
        thresholds = np.geomspace(*THRESHOLDS, trials // len(patiences)).tolist()
        grid = [Hyperparameters(threshold=threshold, patience=each) for threshold in thresholds for each in patiences]
        objectives = np.array([self._objective(choices) for choices in grid])
        best = int(gaussian_filter(objectives.reshape(-1, len(patiences)), BLUR, mode="nearest").argmax())
        if objectives[best] > self._best_objective:
            self._best, self._best_objective = grid[best], float(objectives[best])

    def _stage(self, suggest: Callable[["Trial"], Hyperparameters], trials: int) -> None:
        import optuna  # a second to import, which a job with no labels is spared

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=self._seed, n_startup_trials=trials // 3)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        tried = []
        for _ in range(trials):
            trial = study.ask()
            tried.append(suggest(trial))
            study.tell(trial, self._objective(tried[-1]))
        if tried and study.best_value > self._best_objective + LEAST_GAIN:
            self._best, self._best_objective = tried[study.best_trial.number], study.best_value

    def _with_weights(self, trial: "Trial") -> Hyperparameters:
        weights = {name: each * trial.suggest_float(name, *WEIGHTS, log=True) for name, each in self._weights.items()}
        threshold = self._best.threshold * trial.suggest_float("threshold", *THRESHOLD_TRIM, log=True)
        return replace(self._best, weights=weights, threshold=threshold)

    def _with_parameters(self, trial: "Trial") -> Hyperparameters:
        def suggest(key: str, space: Any) -> Any:
            if isinstance(space, list):
                return trial.suggest_categorical(key, space)
            return (trial.suggest_int if isinstance(space[0], int) else trial.suggest_float)(key, *space)

        spaces = {name: space for name in self._weights if (space := search_space(name))}
        chosen = {
            name: {key: suggest(f"{name} {key}", each) for key, each in space.items()} for name, space in spaces.items()
        }
        return replace(self._best, parameters=chosen)

    def _objective(self, choices: Hyperparameters) -> float:
        if choices.parameters:
            model = fit(self._series, self._policy, choices)
        else:  # nothing else needs a new fit
            weights = self._weights | choices.weights
            members = tuple(structs.replace(each, weight=weights[each.name]) for each in self._default.members)
            model = structs.replace(
                self._default, members=members, threshold=choices.threshold, patience=choices.patience
            )
        distance = abs(log(choices.threshold, THRESHOLDS[1])) + abs(log(choices.patience, PATIENCES[1]))
        return _net_catches(_count(model, self._series, self._policy, in_sample=True)) - DISTANCE_COST * distance
