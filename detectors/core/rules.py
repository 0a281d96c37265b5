"""What users may set per series, and which rule applies to which series."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from typing import ClassVar, Literal

from detectors.core.calendars import check_zone
from detectors.core.durations import DAY, WEEK, parse_duration
from detectors.core.errors import OutvoteError

RELATION_MEMBERS = ("pca", "elliptic", "iforest", "knn", "lstm_ae", "usad")
MOST_SILENT_STEPS = 1_000_000


def glob(*patterns: str) -> Callable[[str], object]:
    """A test for names that match any pattern. Only `*` and `?` are special, as names hold brackets and braces."""
    escaped = (re.escape(pattern).replace(r"\?", ".").split(r"\*") for pattern in patterns)
    # Atomic groups take the first fit of each middle part, which keeps many stars from backtracking.
    choices = (
        first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + (f".*{rest[-1]}" if rest else "")
        for first, *rest in escaped
    )
    return re.compile("|".join(choices) or "(?!)", re.DOTALL).fullmatch


@dataclass(frozen=True)
class Rule:
    """Settings for the series that `match` selects. A field left as None is decided by later rules or the default."""

    match: str = "*"
    members: tuple[str, ...] | None = None
    vote: Literal["learned", "weighted", "share", "mean", "max"] | None = None
    share: float | None = None
    false_alert_every: str | None = None
    direction: Literal["both", "up", "down"] | None = None
    min_absolute: float | None = None
    min_relative: float | None = None
    type: Literal["auto", "gauge", "counter"] | None = None
    timezone: str | None = None
    above: float | None = None
    below: float | None = None
    for_: str | None = None
    severity: Literal["auto", "page", "notice"] | None = None
    group: str | None = None
    group_by: tuple[str, ...] | None = None
    relations: tuple[str, ...] | None = None
    holidays: str | tuple[str | date, ...] | None = None
    silent_after: int | None = None

    # In a settings file `for_` is spelled `for`, which Python keeps for itself.
    __pydantic_config__: ClassVar = {
        "alias_generator": lambda name: name.rstrip("_"),
        "populate_by_name": True,
        "extra": "forbid",
    }

    def __post_init__(self) -> None:
        if self.share is not None and not 0 < self.share <= 1:
            raise OutvoteError(f"share must be above 0 and at most 1, not {self.share}")
        if self.false_alert_every is not None and not parse_duration(self.false_alert_every):
            raise OutvoteError("false_alert_every must be longer than zero")
        for name in ("min_absolute", "min_relative"):
            if not (getattr(self, name) or 0) >= 0:
                raise OutvoteError(f"{name} must be zero or more, not {getattr(self, name)}")
        if not (-math.inf if self.below is None else self.below) < (math.inf if self.above is None else self.above):
            raise OutvoteError(f"below must be a number less than above, not {self.below} and {self.above}")
        if self.for_ is not None:
            parse_duration(self.for_)
        if unknown := [name for name in self.relations or () if name not in ("default", *RELATION_MEMBERS)]:
            raise OutvoteError(f"relations has no member {unknown[0]!r}: choose from {', '.join(RELATION_MEMBERS)}")
        if self.timezone is not None:
            check_zone(self.timezone)
        if self.silent_after and not 3 <= self.silent_after <= MOST_SILENT_STEPS:
            raise OutvoteError(f"silent_after must be 0, or from 3 to {MOST_SILENT_STEPS:,}, not {self.silent_after}")

    @property
    def holiday_entries(self) -> tuple[str, ...]:
        return (self.holidays,) if isinstance(self.holidays, str) else tuple(map(str, self.holidays or ()))


@dataclass(frozen=True)
class Policy:
    """Every rule field decided, for one series. The values here are the defaults."""

    members: tuple[str, ...] = ("default",)
    vote: str = "learned"
    share: float = 0.7
    false_alert_every: str = "7d"
    direction: str = "both"
    min_absolute: float = 0.0
    min_relative: float = 0.0
    type: str = "auto"
    timezone: str = "UTC"
    above: float = math.inf
    below: float = -math.inf
    for_: str = "0s"
    severity: str = "auto"
    group: str = ""
    group_by: tuple[str, ...] = ()  # none: the first of the usual labels that the series has
    relations: tuple[str, ...] = ("default",)
    holidays: tuple[str, ...] = ()  # codes of regions, and ISO dates
    silent_after: int | None = None  # as the deployment's setting


@dataclass(frozen=True)
class Paging:
    """What a deployment sets about its problems. Times are in milliseconds."""

    false_page_every: int = WEEK
    silent_after: int = 5
    series_expiry: int = 3 * DAY
    route_by: tuple[str, ...] = ()


class Rules:
    """Rules in order of precedence: each field comes from the first matching rule that sets it."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = tuple(rules)
        self._tests = [glob(rule.match) for rule in self.rules]
        self._policies: dict[tuple[int, ...], Policy] = {}

    @classmethod
    def of(cls, policy: Policy) -> "Rules":
        """The rules that give every series this policy."""
        return cls([Rule(**asdict(policy))])

    def policy(self, series: str) -> Policy:
        matching = tuple(number for number, test in enumerate(self._tests) if test(series))
        if matching not in self._policies:
            policy = Policy()
            for number in reversed(matching):
                chosen = {field.name: getattr(self.rules[number], field.name) for field in fields(Policy)}
                if chosen["holidays"] is not None:
                    chosen["holidays"] = self.rules[number].holiday_entries
                if chosen["group_by"] and not chosen["group"]:
                    chosen["group"] = ""  # the two keys answer one question
                policy = replace(policy, **{name: value for name, value in chosen.items() if value is not None})
            self._policies[matching] = policy
        return self._policies[matching]
