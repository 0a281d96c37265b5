"""A member as the engine knows it, and the members that need no fitting."""

from collections.abc import Iterable
from enum import IntEnum

import msgspec


class View(IntEnum):
    """Ways of looking at a point. Each is signed, and about zero when all is as usual."""

    VALUE = 0  # from the series' long-run level, ignoring seasons
    RESIDUAL = 1  # from the expected value
    STEP = 2  # of the residual, since the last point
    SURPRISE = 3  # of the residual, from its last few points
    SHORT_MEAN = 4
    MEAN = 5
    LONG_MEAN = 6
    VOLATILITY = 7
    STILLNESS = 8


class Kernel(IntEnum):
    """How a member's stored numbers turn a point into a distance."""

    VIEW = 0  # the size of one view
    TABLE = 1  # a library's scores over two views
    FORECAST = 2  # the distance from a line and a season
    NETWORK = 3  # scored before the compiled loop


class Member(msgspec.Struct, frozen=True):
    name: str
    kernel: Kernel
    views: tuple[View, ...]  # the first one says whether a point is high or low
    numbers: bytes = b""  # float32, laid out as the kernel reads them
    weight: float = 1.0
    parameters: dict[str, float | int | str] = {}  # what the fitting chose


ONLINE = {
    member.name: member
    for member in (
        Member("range", Kernel.VIEW, (View.VALUE,)),
        Member("residual", Kernel.VIEW, (View.RESIDUAL,)),
        Member("step", Kernel.VIEW, (View.SURPRISE,)),
        Member("level", Kernel.VIEW, (View.MEAN,)),
    )
}
DEFAULT_ONLINE = ("range", "residual", "step", "level")


def online_members(names: Iterable[str]) -> tuple[Member, ...]:
    """Those of the named members that work with no model, or the default ones if none does."""
    spelled = (each for name in names for each in (DEFAULT_ONLINE if name == "default" else (name,)))
    return tuple(ONLINE[name] for name in dict.fromkeys(name for name in spelled if name in ONLINE) or DEFAULT_ONLINE)
