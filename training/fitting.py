"""From one series' history to its model."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from detectors.errors import OutvoteError
from detectors.fleet import Fleet
from detectors.members import ONLINE, Kernel, Member, View
from detectors.model import Baseline, Model
from detectors.points import Series
from detectors.rules import Policy
from training.grid import infer_step
from training.members import resolve
from training.replay import trace
from training.seasons import fit_seasons
from training.trend import fit_slope

LEAST_POINTS = 24


class TooLittleHistory(OutvoteError):
    pass


@dataclass(frozen=True)
class Choices:
    """What tuning may decide in place of the fitting's own choices."""

    parameters: dict[str, dict[str, float | int | str]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    threshold: float = 1.0


def fit(series: Series, policy: Policy = Policy(), choices: Choices | None = None) -> Model:  # noqa: B008
    choices = choices or Choices()
    usable = series[np.isfinite(series.values)]
    usable = usable[np.diff(usable.times, prepend=usable.times[:1] - 1) > 0]
    if len(usable) < LEAST_POINTS:
        raise TooLittleHistory(f"it has {len(usable)} usable points and needs {LEAST_POINTS}")
    step, centre = infer_step(usable.times), float(np.median(usable.values))
    unit = float(np.abs(usable.values - centre).mean()) or 1.0
    seasons, rest = fit_seasons(usable.times, (usable.values - centre) / unit, step, policy.timezone)
    start, end = int(usable.times[0]), int(series.times[-1])
    baseline = Baseline(centre, unit, (start + end) // 2, fit_slope(usable.times, rest, step), seasons, policy.timezone)
    members = tuple(ONLINE.get(name, Member(name, Kernel.VIEW, (View.RESIDUAL,))) for name in resolve(policy.members))
    model = Model(series.name, start, end, len(usable), step, False, baseline, members, choices.threshold)
    fleet = Fleet.of_one(model, policy)
    trace(fleet, usable)
    return replace(model, warm_state=fleet.learned(0))
