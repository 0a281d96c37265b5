"""What a problem remembers of each of its series: the worst point so far."""

import numpy as np

from detectors.core.points import Rows
from detectors.core.records import Records, joined, new_records, record, take
from detectors.core.verdicts import Kind
from detectors.groups.fleet import Fleet
from detectors.groups.relation.in_use import Relations
from detectors.groups.strength.presence import Presence
from detectors.groups.strength.signals import FAR_SCORE, OFF_SPREADS

BROKEN_RELATION = len(Kind)
SILENT_WEIGHT = 1000.0  # above any other, as it is the last thing known of a series
KIND_NAMES = [*(kind.name.lower() for kind in Kind), "relation"]

FINDING = record(
    key="u8",
    against="u8",  # the key of the series that a broken relation is with
    since="i8",
    until="i8",  # when it was last off
    value="f8",
    expected="f8",
    score="f8",
    weight="f8",  # orders the findings
    kind="u1",
    rate="?",
)


def findings_of(fleet: Fleet, relations: Relations, rows: Rows) -> Records:
    """The row of a relation gives a finding on the series that broke it."""
    signals, places, found = take(fleet.signals, rows), take(fleet.places, rows), new_records(FINDING, len(rows))
    found["key"], found["expected"] = places["key"], signals["value"] - signals["residual"]
    for name in "value", "score", "rate":
        found[name] = signals[name]
    found["since"] = np.where(signals["since"] > 0, signals["since"], signals["time"])
    off = np.where(
        places["is_relation"],
        signals["score"] >= FAR_SCORE,
        np.abs(signals["residual"]) >= OFF_SPREADS * signals["learned"]["spread"],
    )
    found["until"] = np.where(off, signals["time"], found["since"])
    found["weight"] = signals["involvement"] + np.log1p(signals["score"])
    side = np.where(signals["residual"] < 0, Kind.DIP, Kind.SPIKE)
    found["kind"] = np.where(signals["score"] >= 1, signals["kind"], side)
    found["kind"][found["kind"] == Kind.NONE] = Kind.PATTERN

    silent = signals["presence"] == Presence.SILENT
    found["kind"][silent], found["score"][silent], found["weight"][silent] = Kind.SILENT, 1.0, SILENT_WEIGHT
    found["value"][silent] = found["expected"][silent] = np.nan
    for index in np.flatnonzero(places["is_relation"]).tolist():
        blame, finding = relations.blame(int(rows[index])), found[index]
        finding["key"], finding["against"], finding["kind"] = blame["key"], blame["against"], BROKEN_RELATION
        finding["value"], finding["expected"], finding["rate"] = blame["value"], blame["expected"], blame["rate"]
        # A series that alarms by itself says it better.
        finding["weight"] *= fleet.signals["score"][fleet.row(blame["key"])] < 1
    return found


def worst_of(*parts: Records) -> Records:
    """One finding for each series, in the order of their keys."""
    found = joined(parts)
    found = take(found, np.lexsort((found["kind"], -found["weight"], found["key"])))
    first = np.flatnonzero(np.append(True, found["key"][1:] != found["key"][:-1]))
    worst = take(found, first)
    worst["since"], worst["until"] = (
        np.minimum.reduceat(found["since"], first),
        np.maximum.reduceat(found["until"], first),
    )
    return worst
