"""Tuning on labelled incidents: Optuna searches on earlier data, and later data decides whether that was a gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs

from detectors.model import Model
from detectors.points import Series
from detectors.rules import Policy
from training.evaluation import count_events
from training.fitting import Choices, TooLittleHistory, fit
from training.members import search_space
from training.replay import replay

if TYPE_CHECKING:
    from optuna import Trial

LEAST_INCIDENTS = 3  # two to learn from and one to check against
LATER_SHARE = 1 / 3  # of the incidents, held back for the check
THRESHOLDS = (0.3, 6.0)  # times the default bar
WEIGHTS = (0.25, 2.0)  # times a member's default weight
THRESHOLD_SHARE, PARAMETER_SHARE = 0.3, 0.2  # of the trials; the rest go to weights
LEAST_GAIN = 0.02  # in event F1, for which a later stage of the search may move away from what it was given
DISTANCE_COST = 0.005  # in event F1 per unit of log distance, so that of equal choices the nearest the default wins


@dataclass(frozen=True)
class Tuning:
    """`choices` is None where the default did as well on the later data. The figures are event F1 on that data."""

    choices: Choices | None
    default_f1: float
    tuned_f1: float

    def describe(self) -> dict[str, Any]:
        return {"tuned": self.choices is not None, "default_f1": self.default_f1, "tuned_f1": self.tuned_f1}


def tune(series: Series, policy: Policy, trials: int, seed: int) -> Tuning | None:
    """None for a series with too few labelled incidents to learn from."""
    if not trials or series.labels is None:
        return None
    edges = np.diff(series.labels.astype(np.int8), prepend=0, append=0)
    starts, stops = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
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
    default_f1, tuned_f1 = (_event_f1(model, later, policy) for model in (default, fit(earlier, policy, choices)))
    return Tuning(choices if tuned_f1 > default_f1 else None, default_f1, tuned_f1)


def _event_f1(model: Model, series: Series, policy: Policy, in_sample: bool = False) -> float:
    assert series.labels is not None
    return count_events(series.labels, replay(series, model, policy, in_sample).verdicts.alert, series.times).f1


class _Search:
    """In three stages, from what most often helps to what costs most: threshold, weights, members' parameters."""

    def __init__(self, series: Series, policy: Policy, default: Model, seed: int) -> None:
        self._series, self._policy, self._default, self._seed = series, policy, default, seed
        self._weights = {member.name: member.weight for member in default.members}
        self._best = Choices()
        self._best_merit = self._merit(self._best)

    def run(self, trials: int) -> Choices:
        for_threshold = max(1, round(trials * THRESHOLD_SHARE))
        for_parameters = int(trials * PARAMETER_SHARE) if any(map(search_space, self._weights)) else 0
        sweep = [{"threshold": float(threshold)} for threshold in np.geomspace(*THRESHOLDS, for_threshold)]
        self._stage(self._with_threshold, for_threshold, sweep, 0)
        self._stage(self._with_weights, trials - for_threshold - for_parameters, [], LEAST_GAIN)
        self._stage(self._with_parameters, for_parameters, [], LEAST_GAIN)
        return self._best

    def _stage(
        self, suggest: Callable[["Trial"], Choices], trials: int, first: list[dict[str, float]], least_gain: float
    ) -> None:
        import optuna  # a second to import, which a job with no labels is spared

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=self._seed, n_startup_trials=trials // 3)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for parameters in first:
            study.enqueue_trial(parameters)
        best, best_merit = self._best, self._best_merit + least_gain
        for _ in range(trials):
            trial = study.ask()
            choices = suggest(trial)
            merit = self._merit(choices)
            study.tell(trial, merit)
            if merit > best_merit:
                best, best_merit = choices, merit
        if best is not self._best:
            self._best, self._best_merit = best, best_merit

    def _with_threshold(self, trial: "Trial") -> Choices:
        return replace(self._best, threshold=trial.suggest_float("threshold", *THRESHOLDS, log=True))

    def _with_weights(self, trial: "Trial") -> Choices:
        weights = {name: each * trial.suggest_float(name, *WEIGHTS, log=True) for name, each in self._weights.items()}
        return replace(self._best, weights=weights)

    def _with_parameters(self, trial: "Trial") -> Choices:
        def suggest(key: str, space: Any) -> Any:
            if isinstance(space, list):
                return trial.suggest_categorical(key, space)
            return (trial.suggest_int if isinstance(space[0], int) else trial.suggest_float)(key, *space)

        spaces = {name: space for name in self._weights if (space := search_space(name))}
        chosen = {
            name: {key: suggest(f"{name} {key}", each) for key, each in space.items()} for name, space in spaces.items()
        }
        return replace(self._best, parameters=chosen)

    def _merit(self, choices: Choices) -> float:
        if choices.parameters:
            model = fit(self._series, self._policy, choices)
        else:  # weights and the threshold need no new fit
            weights = self._weights | choices.weights
            members = tuple(structs.replace(each, weight=weights[each.name]) for each in self._default.members)
            model = structs.replace(self._default, members=members, threshold=choices.threshold)
        f1 = _event_f1(model, self._series, self._policy, in_sample=True)
        return f1 - DISTANCE_COST * abs(float(np.log(choices.threshold)))
