"""Whether a refit may replace the current model."""

import numpy as np

from detectors.core.durations import format_duration
from detectors.core.errors import OutvoteError
from detectors.core.points import Series
from detectors.core.rules import Policy
from detectors.core.verdicts import Status
from detectors.model import Model
from training.replay import replay

LATEST_SHARE = 0.2  # of the history: the part that says most about what comes next
CLEARLY_WORSE = 1.5  # times the current model's error. The refit has seen these points, so it starts with an advantage
CYCLES_NEEDED = 2  # to learn a season
NEGLIGIBLE = 1e-6  # of the series' spread: errors this small are rounding


def why_worse(refit: Model, current: Model, series: Series, policy: Policy) -> str | None:
    """The reason to keep the current model, if there is one."""
    if (refit.counter, refit.rising) != (current.counter, current.rising):
        return None  # one predicts rates and the other values, so their errors do not compare
    normal = series if series.labels is None else series[~series.labels]
    latest = normal[int(len(normal) * (1 - LATEST_SHARE)) :]
    try:
        old = _mean_absolute_error(current, latest, policy)
    except OutvoteError:
        return None  # workers refuse the current model too
    span, periods = refit.end - refit.start, {season.period for season in refit.baseline.seasons}
    for season in current.baseline.seasons:
        if season.period not in periods and span < min(
            CYCLES_NEEDED * season.period, (current.end - current.start) / 2
        ):
            return f"{format_duration(span)} of history is too little to learn the current model's period of {season}"
    new = _mean_absolute_error(refit, latest, policy)
    if new > CLEARLY_WORSE * old + NEGLIGIBLE * current.baseline.unit:
        return f"the refit misses the latest points by {new:.3g} on average, and the current model by {old:.3g}"
    return None


def _mean_absolute_error(model: Model, series: Series, policy: Policy) -> float:
    verdicts = replay(series, model, policy, in_sample=True)
    errors = np.abs(verdicts.value - verdicts.expected)[verdicts.status == Status.SCORED]
    return float(errors.mean()) if len(errors) else 0.0
