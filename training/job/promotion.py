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
FAR_WIDER = 4.0  # times the current model's band, after both have adapted to the latest points
CYCLES_NEEDED = 2  # to learn a season
NEGLIGIBLE = 1e-6  # of the series' spread: errors this small are rounding


def why_worse(refit: Model, current: Model, series: Series, policy: Policy) -> str | None:
    """The reason to keep the current model, if there is one."""
    if (refit.counter, refit.rising) != (current.counter, current.rising):
        return None  # one predicts rates and the other values, so their errors do not compare
    normal = series if series.labels is None else series[~series.labels]
    latest = normal[int(len(normal) * (1 - LATEST_SHARE)) :]
    try:
        old, old_band = _error_and_band(current, latest, policy)
    except OutvoteError:
        return None  # workers refuse the current model too
    span, periods = refit.end - refit.start, {season.period for season in refit.baseline.seasons}
    for season in current.baseline.seasons:
        if season.period not in periods and span < min(
            CYCLES_NEEDED * season.period, (current.end - current.start) / 2
        ):
            return f"{format_duration(span)} of history is too little to learn the current model's period of {season}"
    new, new_band = _error_and_band(refit, latest, policy)
    if new > CLEARLY_WORSE * old + NEGLIGIBLE * current.baseline.unit:
        return f"the refit misses the latest points by {new:.3g} on average, and the current model by {old:.3g}"
    if new_band > FAR_WIDER * old_band > 0 and old < CLEARLY_WORSE * new:
        return f"the refit's band is {new_band / old_band:.3g} times as wide as the current model's, which still fits"
    return None


def _error_and_band(model: Model, series: Series, policy: Policy) -> tuple[float, float]:
    """The mean absolute error, and the band's median width."""
    verdicts = replay(series, model, policy, in_sample=True)
    if not len(scored := verdicts[verdicts.status == Status.SCORED]):
        return 0.0, 0.0
    return float(np.abs(scored.value - scored.expected).mean()), float(np.median(scored.upper - scored.lower))
