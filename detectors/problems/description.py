"""A problem in words: its title, the labels that its series share, and its top series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from detectors.core.names import split_name
from detectors.core.points import Flags, Rows, rows_where
from detectors.core.records import Record, Records, take
from detectors.core.verdicts import Kind
from detectors.groups.fleet import ANY_SERIES, Fleet
from detectors.groups.grouping import METRIC, NAMED_GROUP, group_labels
from detectors.problems.events import TopSeries
from detectors.problems.findings import BROKEN_RELATION, KIND_NAMES

TOP_SERIES = 10
LONGEST_WORD = 80  # characters of a name in a title
OWNERS = ("service", "service.name", "service_name", "app", "deployment", "job", "namespace", "team", "cluster")
"""Labels that say whose groups they are, the most telling first."""


@dataclass(frozen=True)
class Description:
    title: str
    labels: dict[str, str]
    group_count: int
    top: list[TopSeries]


class Census:
    """What takes a look at the whole fleet. Descriptions of one moment may share it."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.traits = list(fleet.trait_numbers)

    @cached_property
    def _present(self) -> Flags:
        return self._fleet.present

    @cached_property
    def _columns(self) -> NDArray[np.int32]:
        return np.ascontiguousarray(self._fleet.traits.T)

    def peer_groups(self, rows: Rows, traits: list[int]) -> int:
        """How many groups have series with all these traits, as `rows` do."""
        peers = self._present.copy()
        for trait in traits:
            peers &= (self._columns == trait).any(axis=0)
        peers[rows] = True
        return _count_groups(self._fleet, rows_where(peers))


def describe(fleet: Fleet, findings: Records, census: Census | None = None) -> Description:
    census = census or Census(fleet)
    findings = take(findings, np.lexsort((findings["key"], -findings["weight"])))
    rows = fleet.rows(findings["key"])
    _, labels = _shared(fleet, census, rows)
    title, groups = _title(fleet, census, findings, rows), _count_groups(fleet, rows)
    return Description(title, labels, groups, [top_series(fleet, finding) for finding in findings[:TOP_SERIES]])


def _count_groups(fleet: Fleet, rows: Rows) -> int:
    return int(np.count_nonzero(np.bincount(fleet.places["group"][rows])))


def _shared(fleet: Fleet, census: Census, rows: Rows) -> tuple[list[int], dict[str, str]]:
    """The traits that all these series have, and those of them that are labels."""
    shared = [each for each in fleet.traits[rows[0]].tolist() if each > ANY_SERIES and _have(fleet, rows, each).all()]
    return shared, dict(sorted(census.traits[each] for each in shared if census.traits[each][0] != METRIC))


def _have(fleet: Fleet, rows: Rows, trait: int) -> Flags:
    return (fleet.traits[rows] == trait).any(axis=1)


def _where(fleet: Fleet, census: Census, rows: Rows) -> str:
    """Such as `web1`, or `220 of 240 pods of checkout`. Empty for series that are groups of their own."""
    (shared, labels), lead = _shared(fleet, census, rows), fleet.names[rows[0]]
    groups = _count_groups(fleet, rows)
    group = group_labels(split_name(lead)[1], fleet.policy(lead))
    if not group or groups == 1:
        return " ".join(map(_word, group.values()))
    noun = next(iter(group)).removeprefix("k8s").replace(".", "_").removesuffix("name").strip("_").split("_")[0]
    owners = sorted(labels.keys() - group.keys() - {NAMED_GROUP}, key=lambda key: (*OWNERS, key).index(key))
    owner = [f" of {_word(labels[key])}" if key in OWNERS else f" in {_word(f'{key} {labels[key]}')}" for key in owners]
    return f"{groups:,} of {census.peer_groups(rows, shared):,} {noun}s{''.join(owner[:1])}"


def _title(fleet: Fleet, census: Census, findings: Records, rows: Rows) -> str:
    silent, of_metric = findings["kind"] == Kind.SILENT, fleet.traits[rows, 1] == fleet.traits[rows[0], 1]
    mostly_silent = 2 * np.count_nonzero(silent) > len(findings) and not of_metric.all()
    if mostly_silent and (where := _where(fleet, census, rows[silent])):
        return f"{where} stopped sending ({np.count_nonzero(silent):,} series)"
    where = _where(fleet, census, rows[of_metric])
    # Of the leading metric on many hosts, the middle one says more than the worst.
    alike = np.flatnonzero(of_metric & (findings["kind"] == findings["kind"][0]))
    told = alike[len(alike) // 2] if where else 0
    what = f"{_subject(fleet, rows[told], where)} {_deviation(fleet, findings[told], where)}"
    others = len(findings) - (np.count_nonzero(of_metric) if where else 1)
    more = f", and {others:,} more series {'is' if others == 1 else 'are'} off" if others else ""
    return f"{what} on {where}{more}" if where else what + more


def _subject(fleet: Fleet, row: int, where: str) -> str:
    return _word(split_name(fleet.names[row])[0] if where else fleet.names[row])


def _deviation(fleet: Fleet, finding: Record, where: str) -> str:
    kind, value, expected = finding["kind"], float(finding["value"]), float(finding["expected"])
    if kind in (Kind.SILENT, Kind.STUCK):
        return "stopped sending" if kind == Kind.SILENT else f"is stuck at {value:.4g}"
    watch = fleet.places["watch"][fleet.row(finding["key"])]
    if not watch["below"] <= value <= watch["above"]:
        side = "above" if value > watch["above"] else "below"
        return f"is {value:.4g}, {side} its limit of {watch[side]:g}"
    usual = "the usual"
    if kind == BROKEN_RELATION:
        usual = f"what {_subject(fleet, fleet.row(finding['against']), where)} implies"
    return "is " + compared(value, expected, usual)


def compared(value: float, expected: float, usual: str) -> str:
    """
    >>> [compared(value, 100, "the usual") for value in (610, 125, 20, 0, 101)]  # doctest: +NORMALIZE_WHITESPACE
    ['6.1 times the usual', '25% above the usual', '80% below the usual', '0 where the usual is 100',
     '101 where the usual is 100']
    """
    ratio = value / expected if expected > 0 else 0.0
    if 2 <= ratio < 1000:
        return f"{float(f'{ratio:.2g}'):g} times {usual}"
    if 0.01 <= ratio <= 0.95 or 1.05 <= ratio < 2:
        return f"{abs(ratio - 1):.0%} {'above' if ratio > 1 else 'below'} {usual}"
    return f"{value:.4g} where {usual} is {expected:.4g}"


def _word(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_WORD else text[: LONGEST_WORD - 1] + "…"


def top_series(fleet: Fleet, finding: Record) -> TopSeries:
    value, expected = (float(finding[name]) if np.isfinite(finding[name]) else None for name in ("value", "expected"))
    return TopSeries(
        series=fleet.names[fleet.row(finding["key"])],
        kind=KIND_NAMES[finding["kind"]],
        value=value,
        expected=expected and float(f"{expected:.6g}"),
        score=round(float(finding["score"]), 2),
        rate=bool(finding["rate"]),
        against=fleet.names[fleet.row(finding["against"])] if finding["kind"] == BROKEN_RELATION else None,
    )
