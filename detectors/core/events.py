"""Events, as consumers of the anomalies topic read them."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import msgspec
import numpy as np

from detectors.core.timestamps import to_datetime
from detectors.core.verdicts import Change, Kind, Reason, Verdicts

_EVENT_NAMES = ["flagged", *(change.name.lower() for change in list(Change)[1:])]
_KIND_NAMES = [kind.name.lower() for kind in Kind]
_REASON_NAMES = [reason.name.lower() if reason else None for reason in Reason]


class Event(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A change in an incident, or a flagged point."""

    id: str
    incident: str
    event: str
    kind: str
    series: str
    timestamp: str
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    score: float
    votes: dict[str, bool]
    model_version: int | None
    reason: str | None = None  # why a `resolved` event's incident ended
    rate: bool = False  # the four values are a counter's rate per second


def incident_id(series: str, opened_at: int) -> str:
    return digest(f"{opened_at} {series}")


def event_id(series: str, time: int, event: str) -> str:
    """The same for the same point whenever it is replayed, so that consumers can drop repeats."""
    return digest(f"{event} {time} {series}")


@lru_cache(maxsize=1024)
def rfc3339(time: int) -> str:
    """
    >>> rfc3339(1767225600000), rfc3339(1767225600250)
    ('2026-01-01T00:00:00Z', '2026-01-01T00:00:00.250Z')
    """
    moment = to_datetime(time)
    return moment.isoformat(timespec="milliseconds" if time % 1000 else "seconds").replace("+00:00", "Z")


def events(verdicts: Verdicts, names: Sequence[str], every_point: bool = False) -> list[Event]:
    """An event for each change of an incident and, with `every_point`, a `flagged` one for each other anomaly."""
    chosen = np.flatnonzero(verdicts.change | verdicts.anomaly if every_point else verdicts.change)
    if not len(chosen):
        return []
    told = verdicts[chosen]
    measures = np.stack([told.value, told.expected, told.lower, told.upper], axis=1)
    columns = told.rows, told.times, told.incident, told.change, told.kind, told.score, told.version, told.ensemble
    return [
        Event(
            id=event_id(names[row], time, _EVENT_NAMES[change]),
            incident=incident_id(names[row], opened_at),
            event=_EVENT_NAMES[change],
            kind=_KIND_NAMES[kind],
            series=names[row],
            timestamp=rfc3339(time),
            value=value,
            expected=expected,
            lower=lower,
            upper=upper,
            score=score,
            votes={member: bool(votes >> slot & 1) for slot, member in enumerate(told.ensembles[ensemble])},
            model_version=version or None,
            reason=_REASON_NAMES[reason],
            rate=rate,
        )
        for row, time, opened_at, change, kind, score, version, ensemble, votes, reason, rate, (
            value,
            expected,
            lower,
            upper,
        ) in zip(
            *(column.tolist() for column in columns),
            *(column.tolist() for column in (told.votes, told.reason, told.rate)),
            np.where(np.isfinite(measures), measures, None).tolist(),  # type: ignore[call-overload]
            strict=True,
        )
    ]


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()
