"""A member as the engine knows it, and the members that need no fitting."""

from collections.abc import Iterable
from enum import IntEnum

import msgspec

WINDOW = 64  # residuals kept per series for the members that read a window


class View(IntEnum):
    """Ways of looking at a point. Each is signed, and about zero when all is as usual."""

    VALUE = 0  # the distance from the long-run level, whatever the season
    VALUE_MEAN = 1  # its mean over the last ten points or so
    RESIDUAL = 2  # the distance from the expected value, allowing for the noisier hours of the day
    RESIDUAL_MEAN = 3  # its mean over the last few points
    DRIFT = 4  # its mean over a longer stretch
    STEP = 5  # the change in the residual since the last point
    SURPRISE = 6  # the distance from the last two or three residuals
    LOCAL_SURPRISE = 7  # the same, as a multiple of recent surprises
    STUCK = 8  # 1 or more while a series that moves has stopped moving
    ZERO = 9  # 1 or more when a series that is never zero is zero
    SHORTFALL = 10  # how many times too low the last few points are, as a log
    LEAK = 11  # 1 or more when a series has crept away from its level for days


MEANS = View.VALUE_MEAN, View.RESIDUAL_MEAN, View.DRIFT, View.SHORTFALL
CHANGES = View.STEP, View.SURPRISE, View.LOCAL_SURPRISE


class Kernel(IntEnum):
    """How a member's stored numbers turn a point into a distance."""

    VIEW = 0  # one view, as it is
    CHECK = 1  # a yes-or-no view: it is not calibrated, and its yes decides any vote
    TABLE = 2  # a library's scores on a grid over two views
    FORECAST = 3  # the distance from a forecast of the member's own
    # The rest read a window of residuals, and the first three of them read it in order of size.
    ROBUST_Z = 4  # the distance from the median, in median absolute deviations
    FENCES = 5  # the distance from midway between the quartiles, in interquartile ranges
    ESD = 6  # the generalised extreme Studentised deviate test
    LOWPASS = 7  # the distance from a trailing average
    FILTER = 8  # a weighted sum
    NEAREST = 9  # the distance to the nearest stored windows
    GAUSSIANS = 10  # the distance from a mixture of Gaussians
    NETWORK = 11  # a neural network, scored outside the compiled loop


class Member(msgspec.Struct, frozen=True):
    name: str
    kernel: Kernel
    views: tuple[View, ...] = (View.RESIDUAL,)  # the first one says whether a point is high or low
    numbers: bytes = b""  # float32, laid out as the kernel reads them
    weight: float = 1.0
    parameters: dict[str, float | int | str] = {}  # what the fitting chose


ONLINE = {
    member.name: member
    for member in (
        Member("range", Kernel.VIEW, (View.VALUE,), weight=0.6),
        Member("level", Kernel.VIEW, (View.VALUE_MEAN,), weight=1.6),
        Member("residual", Kernel.VIEW, (View.RESIDUAL,), weight=0.9),
        Member("shift", Kernel.VIEW, (View.RESIDUAL_MEAN,), weight=0.85),
        Member("drift", Kernel.VIEW, (View.DRIFT,), weight=0.75),
        Member("surprise", Kernel.VIEW, (View.SURPRISE,), weight=1.15),
        Member("burst", Kernel.VIEW, (View.LOCAL_SURPRISE,), weight=1.05),
        Member("shortfall", Kernel.VIEW, (View.SHORTFALL,), weight=1.15),
        Member("zscore", Kernel.ROBUST_Z),
        Member("iqr", Kernel.FENCES),
        Member("lowpass", Kernel.LOWPASS),
        Member("sesd", Kernel.ESD),
        Member("stuck", Kernel.CHECK, (View.STUCK,)),
        Member("zero", Kernel.CHECK, (View.ZERO,)),
        Member("leak", Kernel.CHECK, (View.LEAK,)),
    )
}
DEFAULT_ONLINE = (
    "range",
    "level",
    "residual",
    "shift",
    "drift",
    "surprise",
    "burst",
    "shortfall",
    "stuck",
    "zero",
    "leak",
)
FIVE = ("iforest", "dbscan", "thymeboost", "ocsvm", "lof")
DEFAULT_TRAINED = (*FIVE, "level", "burst", "shortfall", "stuck", "zero", "leak")
BAND = Member("band", Kernel.VIEW, (View.RESIDUAL,))
"""A member with no vote, in the slot after the last. Its threshold is the width of the band."""


def online_members(names: Iterable[str]) -> tuple[Member, ...]:
    """The ensemble of a series with no model. The default online members stand in for any that need fitting.

    >>> [member.name for member in online_members(["zscore", "stuck"])]
    ['zscore', 'stuck']
    """
    named = [each for name in names for each in (DEFAULT_ONLINE if name == "default" else (name,))]
    chosen = [name for name in named if name in ONLINE] or list(DEFAULT_ONLINE)
    if any(name not in ONLINE for name in named):
        chosen += [name for name in DEFAULT_ONLINE if ONLINE[name].kernel != Kernel.CHECK]
    return tuple(ONLINE[name] for name in dict.fromkeys(chosen))
