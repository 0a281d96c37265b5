"""A member that is stored as a seasonal forecast of its own. Only the forecast's bias is learned online."""

from detectors.core.records import Record, record
from detectors.jit import Numbers, inline
from detectors.stages.interpolation import blend, place
from detectors.stages.views import value_damping

FORECAST_HEADER = 2  # bins, and milliseconds per bin
OFFSET_SPAN = 1000.0  # points at a five-minute step, over which a forecast's bias is learned
OFFSET_CLIP = 4.5  # mean errors: errors are clipped here before they are learned

BIAS = record(offset="f8", error="f8", points="i8")


@inline
def forecast_bins(numbers: Numbers, start: int, wall: int) -> tuple[int, int, float]:
    below, above, between = place(wall / numbers[start + 1] / numbers[start], int(numbers[start]))
    return start + FORECAST_HEADER + below, start + FORECAST_HEADER + above, between


@inline
def forecast_error(numbers: Numbers, start: int, bias: Record, point: Record) -> float:
    below, above, between = forecast_bins(numbers, start, point.wall)
    season = blend(numbers[below], numbers[above], between) + point.holiday_share * point.holiday_change
    error = point.detrended - point.growth * season
    if point.fresh:
        bias.offset, bias.points = error - point.residual * point.scale, 0
    error -= bias.offset
    bias.points += 1
    clipped = min(max(error, -OFFSET_CLIP * bias.error), OFFSET_CLIP * bias.error) if bias.error else error
    bias.offset += clipped / min(bias.points, OFFSET_SPAN * point.span_scale)
    bias.error += (abs(clipped) - bias.error) / min(bias.points, OFFSET_SPAN * point.span_scale)
    return error / (point.scale * value_damping(point))
