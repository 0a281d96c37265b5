"""Checks on a model before it is installed. Compiled code checks no bounds, so a wrong size must never reach it."""

import math

import numpy as np

from detectors.core.calendars import check_zone
from detectors.core.errors import OutvoteError
from detectors.core.rules import Policy
from detectors.core.verdicts import MAX_MEMBERS
from detectors.members import WINDOW, Kernel, Member
from detectors.model import MAX_SEASONS, Baseline, Model, unpack
from detectors.stages.baseline.hour_of_day import HOURS
from detectors.stages.scoring.forecasts import FORECAST_HEADER
from detectors.stages.scoring.tables import TABLE_HEADER, TABLE_SIDE
from detectors.stages.scoring.windows import HEADER
from detectors.state.schema import shape_of

NUMBER_BYTES = 4


def validate(model: Model, policy: Policy) -> None:
    """Raise `OutvoteError`, with what is wrong."""
    slots, fitted_as = len(model.members) + 1, "counter" if model.counter else "gauge"
    if policy.type not in ("auto", fitted_as):
        raise OutvoteError(f"it was fitted as a {fitted_as}, and its rule now says {policy.type}: train it again")
    _require(len(model.members) <= MAX_MEMBERS, f"it has more than {MAX_MEMBERS} members")
    _require(
        _are_positive(model.step, model.threshold, model.patience), "its step, threshold or patience is not positive"
    )
    _check_baseline(model.baseline)
    for member in model.members:
        if not (member.views and 0 <= member.weight < math.inf and _has_its_numbers(member)):
            raise OutvoteError(f"its member {member.name} is malformed")
    _require(bool(np.isfinite(unpack(b"".join(model.arrays()))).all()), "some of its numbers are not finite")
    for name, array in model.warm_state.items():
        if array.shape != shape_of(name, 1, slots):
            raise OutvoteError(f"its {name} have the wrong size")


def _check_baseline(baseline: Baseline) -> None:
    finite = math.isfinite(baseline.centre + baseline.slope + baseline.extreme + baseline.holdout_ratio)
    _require(finite and _are_positive(baseline.unit), "its trend or scale is not finite")
    multiplies = 0 < baseline.proportion < 1 and _are_positive(baseline.mean)
    weekdays = len(baseline.weekday_spreads) == 7 and _are_positive(*baseline.weekday_spreads)
    _require((multiplies or not baseline.proportion) and weekdays, "its spreads are malformed")
    _require(len(baseline.seasons) <= MAX_SEASONS, f"it has more than {MAX_SEASONS} seasons")
    for season in baseline.seasons:
        whole = len(season.profile) % NUMBER_BYTES == 0
        _require(whole and _are_positive(season.period, len(season.profile)), "one of its seasons is malformed")
    _require(len(baseline.holiday) in (0, HOURS * NUMBER_BYTES), "its profile of holidays is malformed")
    check_zone(baseline.timezone)


def _has_its_numbers(member: Member) -> bool:
    """Whether there are as many as its kernel will read. A network checks its own as it loads."""
    count, rest = divmod(len(member.numbers), NUMBER_BYTES)
    if rest:
        return False
    if member.kernel == Kernel.TABLE:
        return count == TABLE_HEADER + TABLE_SIDE**2
    if member.kernel == Kernel.FORECAST:
        return count > FORECAST_HEADER and _forecast_fits(count, *unpack(member.numbers)[:FORECAST_HEADER].tolist())
    if Kernel.FILTER <= member.kernel <= Kernel.GAUSSIANS:
        return count > HEADER and _window_fits(member.kernel, count - HEADER, *unpack(member.numbers)[:4].tolist())
    return True


def _forecast_fits(count: int, bins: float, width: float) -> bool:
    return count == FORECAST_HEADER + bins and width > 0


def _window_fits(kernel: Kernel, count: int, length: float, _usual: float, parts: float, first: float) -> bool:
    if length not in range(1, WINDOW + 1) or not parts.is_integer():
        return False
    if kernel == Kernel.NEAREST:
        return count == 1 + parts * length and 1 <= first <= min(parts, WINDOW)
    return count == (length if kernel == Kernel.FILTER else parts * (1 + length * (1 + length)))


def _are_positive(*numbers: float) -> bool:
    return all(0 < number < math.inf for number in numbers)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise OutvoteError(problem)
