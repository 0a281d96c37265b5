"""The hour-of-day profile, learned online: a correction to the seasons, and how noisy each hour is."""

from detectors.core.durations import DAY, HOUR
from detectors.core.records import Record, record
from detectors.jit import inline
from detectors.stages.baseline.level import CLIP_SPREADS, clip, spread_rate
from detectors.stages.interpolation import blend, place

HOURS = 24
SLOWEST_STEP = 6 * HOUR  # a slower series has no daily cycle to learn
CORRECTION_RATE = 0.12  # share of an hour's error that is learned in a day
FIRST_RATE = 0.8  # the same on the first day
FIRST_RATE_DAYS = 3.0  # after which that has halved
SETTLING_RATE = 0.4  # and just after a shift
NOISE_RATE = 0.2  # share of an hour's spread that is learned in a day
NOISE_FLOOR = 0.15  # share of the overall spread, so that a quiet hour is not a hair trigger
TRUSTED_GAIN = 0.075  # share of the error that the correction must remove to count in full
DISTRUSTED_LOSS = 0.05  # and that it must add to be ignored

HOUR_PROFILE = record(
    plain_error="f8",  # without the correction
    corrected_error="f8",
    correction=("f8", HOURS),
    extra_noise=("f4", HOURS),
)


@inline
def read_hour(hours: Record, wall: int) -> tuple[float, float]:
    """The correction, as far as it has earned trust, and the hour's spread as a multiple of the whole day's."""
    hour, following, between = place(wall / DAY, HOURS)
    correction = blend(hours.correction[hour], hours.correction[following], between)
    extra = blend(hours.extra_noise[hour], hours.extra_noise[following], between)
    return _trust(hours) * correction, 1 + extra / (1 + NOISE_FLOOR)


@inline
def learn_hour(hours: Record, levels: Record, point: Record, usual_step: float) -> None:
    hour, following, between = place(point.wall / DAY, HOURS)
    to_residual = point.growth / point.scale
    correction = blend(hours.correction[hour], hours.correction[following], between) * to_residual
    plain, rate = point.residual + _trust(hours) * correction, spread_rate(levels, point.span_scale)
    hours.plain_error += (abs(clip(levels, plain, 2 * levels.spread)) - hours.plain_error) * rate
    hours.corrected_error += (abs(clip(levels, plain - correction, 2 * levels.spread)) - hours.corrected_error) * rate

    share, days = min(1.0, usual_step / HOUR), levels.points * usual_step / DAY  # share: of the hour's day of learning
    daily_rate = max(SETTLING_RATE if levels.settling else CORRECTION_RATE, FIRST_RATE / (1 + days / FIRST_RATE_DAYS))
    clipped = clip(levels, plain - correction, levels.spread) / to_residual * share * daily_rate
    hours.correction[hour] += clipped * (1 - between)
    hours.correction[following] += clipped * between
    if levels.spread:
        extra = min(abs(point.residual) / levels.spread, CLIP_SPREADS * point.hour_noise) - 1
        hours.extra_noise[hour] += (extra - hours.extra_noise[hour]) * NOISE_RATE * share * (1 - between)
        hours.extra_noise[following] += (extra - hours.extra_noise[following]) * NOISE_RATE * share * between


@inline
def _trust(hours: Record) -> float:
    gain = 1 - hours.corrected_error / hours.plain_error if hours.plain_error else -1.0
    return min(1.0, max(0.0, (gain + DISTRUSTED_LOSS) / (TRUSTED_GAIN + DISTRUSTED_LOSS)))
