"""What training stores for one series: plain numbers with a format version, and never a pickle."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from detectors.core.calendars import MONTH, Clock, weekday_of
from detectors.core.durations import DAY, HOUR, WEEK, format_duration
from detectors.core.envelope import Envelope
from detectors.core.events import rfc3339
from detectors.core.records import StoredArray
from detectors.members import Member
from detectors.upgrades import model_from_v1

MAX_SEASONS = 3
NOT_AWAITED = -2  # the usual gap of an inherited model: its pod may be scaled away at any time


def pack(numbers: ArrayLike) -> bytes:
    return np.asarray(numbers, "<f4").tobytes()


def unpack(numbers: bytes) -> NDArray[np.float32]:
    return np.frombuffer(numbers, "<f4")


class Season(msgspec.Struct, frozen=True):
    period: float  # milliseconds on its clock
    clock: Clock
    profile: bytes  # float32 at even distances over one period
    phase: int = 0  # milliseconds: where the first of them lies, so that they fall on the series' points

    def __str__(self) -> str:
        calendar = {MONTH: "1 month", 12 * MONTH: "12 months"} if self.clock >= Clock.DAY_OF_MONTH else {}
        return calendar.get(int(self.period)) or format_duration(self.period)


class Baseline(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fixed part of what a series is expected to do. Slope and seasons are in units from the centre."""

    centre: float = 0.0
    unit: float = 1.0
    origin: int = 0  # when the trend crosses the centre
    slope: float = 0.0  # per millisecond
    seasons: tuple[Season, ...] = ()
    timezone: str = "UTC"
    holdout_ratio: float = 1.0  # the seasons' error on held-out cycles, over that on the cycles they were fitted to
    extreme: float = 0.0  # the size of residual that was rare in training, if known
    proportion: float = 0.0  # the share of the noise that grows with the expected value. If any, seasons multiply
    mean: float = 0.0  # the level, in the series' own units, at which seasons that multiply have their stored size
    weekday_spreads: tuple[float, ...] = (1.0,) * 7  # of each weekday against the week, from Monday
    holiday: bytes = b""  # float32 by the hour: what earlier holidays added to the quiet day

    @property
    def knows_holidays(self) -> bool:
        """Whether it can expect anything else of one than of any day."""
        return bool(self.holiday or self._week)

    @property
    def _week(self) -> Season | None:
        return next((season for season in self.seasons if (season.period, season.clock) == (WEEK, Clock.WALL)), None)

    @property
    def quiet_day(self) -> int:
        """The weekday, from 0 for Monday, that is least like the others. With no weekly season they are all alike."""
        if not (week := self._week):
            return 0
        profile, hours = unpack(week.profile), np.arange(0, WEEK, HOUR)  # from a Thursday
        days = profile[np.rint((hours - week.phase) / WEEK * len(profile)).astype(int) % len(profile)].reshape(7, -1)
        distances = np.sort(np.abs(days - np.median(days, axis=0)))[:, :-2]  # less a weekly job's hours
        return int(weekday_of(distances.sum(axis=1).argmax() * DAY))


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    series: str
    start: int
    end: int
    points: int
    step: int
    counter: bool
    baseline: Baseline
    members: tuple[Member, ...]
    rising: bool = False  # no counter, but judged by how it grows
    threshold: float = 1.0  # multiplies every member's threshold
    patience: float = 1.0  # multiplies the delay before an incident resolves
    usual_gap: int = 0  # milliseconds: the longest pause between points that is no outage, if known
    warm_state: dict[str, StoredArray] = {}  # what the engine had learned at the end of the training range
    libraries: dict[str, str] = {}  # the versions that did the fitting
    version: int = 0  # given by the registry
    family: str = ""  # the name that it is stored under, if `series` has inherited it

    def inherited_by(self, series: str) -> "Model":
        return msgspec.structs.replace(self, series=series, family=self.series, usual_gap=NOT_AWAITED)

    def arrays(self) -> list[bytes]:
        """The float32 numbers that it is scored with: each season's profile, the holidays', and each member's."""
        profiles = (season.profile for season in self.baseline.seasons)
        return [*profiles, self.baseline.holiday, *(member.numbers for member in self.members)]

    def to_bytes(self) -> bytes:
        return _ENVELOPE.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        return _ENVELOPE.decode(data)

    def describe(self) -> dict[str, Any]:
        """What a person would want to know, ready for JSON."""
        return {
            "series": self.series,
            "version": self.version,
            "start": rfc3339(self.start),
            "end": rfc3339(self.end),
            "points": self.points,
            "step": format_duration(self.step),
            "type": "counter" if self.counter else "rising" if self.rising else "gauge",
            "timezone": self.baseline.timezone,
            "trend_per_day": self.baseline.slope * self.baseline.unit * DAY,
            "periods": [str(season) for season in self.baseline.seasons],
            "threshold": self.threshold,
            "patience": self.patience,
            "members": {
                member.name: {"weight": member.weight, "parameters": member.parameters} for member in self.members
            },
            "libraries": self.libraries,
        }


_ENVELOPE = Envelope("model", b"OVmo", Model, [model_from_v1])
