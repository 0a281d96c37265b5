"""The envelope: how far the residuals have gone around this time of day on recent days.

What comes back day after day is familiar, even if its minute and its height vary, as those of a nightly job do.
"""

import numpy as np

from detectors.core.durations import HOUR
from detectors.core.records import Record, record
from detectors.jit import inline

RECENT_DAYS = 7
KEPT_HOURS = RECENT_DAYS * 24 + 2
LEAST_REACH = 4.0  # spreads: noise alone goes about this far within three hours
USUAL_SHARE = 0.4  # of the hours have a precedent below the usual one
USUAL_STEP = 0.15  # as a log: how far one hour can move that
HEIGHT_STEPS = 11  # of the stored logs: the third largest day counts as up to 1.4 times what most days reach
HEIGHT_TOLERANCE = 1.1  # share of the familiar size that is still within the envelope
INSIDE_DAMPING = 3.0  # at most: within the envelope a residual counts less than noise would, as it may last
OUTSIDE_GAIN = 1.5  # at most: beyond it, more
EDGE_RATIO = 1.5  # times the usual hour's largest jump, from which a daily one is an edge
LEAST_JUMP = 0.1  # spreads: the usual jump is taken as no smaller
MOST_WIDENING = 1e6  # on a series that is otherwise constant

# Sizes are kept as logs in 16 bits, which any unit fits.
UNKNOWN, NO_SIZE, LOG_ORIGIN, LOG_STEPS = 0, 1, 32768, 32.0

JUMP, SIDES = 2, 3
HOURLY_EXTREMES = record(sizes=("u2", (KEPT_HOURS, SIDES)))
"""A ring of each hour's largest residual, high and low, and its largest change from one point to the next."""
ENVELOPE = record(
    hour="i8",  # since the epoch, on the wall clock
    residual="f8",  # the last one
    largest=("f8", SIDES),  # in this hour so far
    familiar=("f8", SIDES),  # what most days have reached around this hour
    precedent=("f8", SIDES),  # what any recent day has
    usual=("f8", SIDES),  # a running quantile of the precedents of all hours, over their noisiness
)


@inline
def advance_envelope(envelope: Record, extremes: Record, wall: int, hour_noise: float, spread: float) -> None:
    """Move on to the hour of this time."""
    hour = wall // HOUR
    if hour == envelope.hour:
        return
    for skipped in range(max(envelope.hour + 1, hour - KEPT_HOURS), hour):
        for side in range(SIDES):
            extremes.sizes[skipped % KEPT_HOURS, side] = UNKNOWN
    for side in range(SIDES):
        if envelope.hour and hour - envelope.hour < KEPT_HOURS:
            extremes.sizes[envelope.hour % KEPT_HOURS, side] = _encode(envelope.largest[side])
        envelope.largest[side] = 0.0
        envelope.familiar[side], envelope.precedent[side] = _recall(extremes, hour % KEPT_HOURS, side)
        precedent = envelope.precedent[side] / hour_noise
        usual = envelope.usual[side] or precedent
        least = spread * (LEAST_JUMP if side == JUMP else 1.0)
        envelope.usual[side] = usual and max(least, usual * np.exp(USUAL_STEP * (USUAL_SHARE - (precedent < usual))))
    envelope.hour = hour


@inline
def learn_envelope(envelope: Record, residual: float) -> None:
    side = int(residual < 0)
    envelope.largest[side] = max(envelope.largest[side], abs(residual))
    envelope.largest[JUMP] = max(envelope.largest[JUMP], abs(residual - envelope.residual))
    envelope.residual = residual


@inline
def is_familiar(envelope: Record, residual: float) -> bool:
    return abs(residual) < HEIGHT_TOLERANCE * envelope.familiar[int(residual < 0)]


@inline
def edge_of(envelope: Record, hour_noise: float) -> float:
    """How many times further than at other hours the series is known to jump now, as it does when an office opens."""
    usual = EDGE_RATIO * envelope.usual[JUMP] * max(hour_noise, 1.0)
    return min(envelope.familiar[JUMP] / usual, MOST_WIDENING) if envelope.familiar[JUMP] > usual > 0 else 1.0


@inline
def widening_of(envelope: Record, side: int, hour_noise: float, spread: float) -> float:
    """How many times further than at other hours the series is known to go now. It is 1 for most hours."""
    usual = max(envelope.usual[side], LEAST_REACH * spread) * hour_noise
    return min(envelope.familiar[side] / usual, MOST_WIDENING) if envelope.familiar[side] > usual > 0 else 1.0


@inline
def damping_of(envelope: Record, residual: float, widening: float) -> float:
    """What a residual is divided by, given the widening on its side."""
    if widening == 1 or not residual:
        return widening
    inside = min(1.0, HEIGHT_TOLERANCE * envelope.familiar[int(residual < 0)] / abs(residual))
    return widening / (inside / min(widening, INSIDE_DAMPING) + (1 - inside) * min(widening, OUTSIDE_GAIN))


@inline
def _recall(extremes: Record, now: int, side: int) -> tuple[float, float]:
    """What most days have reached, which is five of seven for the sake of jobs on workdays, and what any has."""
    first = second = third = fourth = fifth = known = 0
    for day in range(1, RECENT_DAYS + 1):
        size = _around(extremes, now - 24 * day, side)
        fifth, fourth = max(fifth, min(fourth, size)), max(fourth, min(third, size))
        first, second, third = max(first, size), max(second, min(first, size)), max(third, min(second, size))
        known += size != UNKNOWN
    most_days = second if known <= 3 else third if known <= 5 else fourth if known == 6 else fifth
    daily = min(max(third, most_days), most_days + HEIGHT_STEPS) if most_days > NO_SIZE else NO_SIZE
    return _decode(daily), _decode(first)


@inline
def _around(extremes: Record, hour: int, side: int) -> int:
    """An hour and its neighbours. The ring is read backwards by negative indices."""
    sizes = extremes.sizes
    return np.int64(max(sizes[hour - 1, side], sizes[hour, side], sizes[hour + 1, side]))  # type: ignore[return-value]


@inline
def _encode(size: float) -> int:
    return int(LOG_ORIGIN + LOG_STEPS * np.log(size) + 0.5) if size else NO_SIZE


@inline
def _decode(code: int) -> float:
    return np.exp((code - LOG_ORIGIN) / LOG_STEPS) if code > NO_SIZE else 0.0
