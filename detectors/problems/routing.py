"""Dividing a problem by the labels of `route_by`, so that each team is told of its own series."""

import msgspec
import numpy as np

from detectors.core.names import split_name
from detectors.core.numbering import Numbering
from detectors.core.points import Rows
from detectors.core.records import Records, grown, new_records, record, starting_at, take
from detectors.groups.fleet import Fleet
from detectors.problems.description import Census, describe
from detectors.problems.events import Part, ProblemEvent

# Together these keep an event well under the megabyte that Kafka takes by default.
MAX_ROUTES = 100
PART_BYTES = 4000
LONGEST_VALUE = 128  # characters
TOP_SERIES = 5
UNKNOWN, NO_ROUTE = -1, 0

Route = tuple[tuple[str, str], ...]
"""Those of the labels that a series has, with its values."""

_SERIES = record(route=starting_at(UNKNOWN, "i4"))


class Routing:
    def __init__(self, fleet: Fleet, route_by: tuple[str, ...]) -> None:
        self._fleet, self._labels = fleet, sorted(set(route_by))
        self._numbers: Numbering[Route] = Numbering({(): NO_ROUTE})
        self._series = new_records(_SERIES, 0)

    def has_new_part(self, findings: Records, told: ProblemEvent) -> bool:
        return bool(self._labels) and not set(self._divide(findings, told).tolist()) <= self._told(told)

    def parts(self, findings: Records, told: ProblemEvent | None) -> list[Part]:
        """In the order of their routes. There are none without `route_by`."""
        if not self._labels:
            return []
        numbers, routes = self._divide(findings, told), list(self._numbers)
        census = Census(self._fleet)
        return [
            self._part(dict(routes[number]), take(findings, numbers == number), census)
            for number in sorted(set(numbers.tolist()), key=routes.__getitem__)
        ]

    def _divide(self, findings: Records, told: ProblemEvent | None) -> Rows:
        """The route of each finding. Those past `MAX_ROUTES` have none: never one that was told, else the smallest."""
        numbers = self._routes_of(self._fleet.rows(findings["key"]))
        found, sizes = np.unique(numbers[numbers != NO_ROUTE], return_counts=True)
        if len(found) <= MAX_ROUTES:
            return numbers
        known, routes = self._told(told), list(self._numbers)
        ranks = {
            each: (each not in known, -size, routes[each])
            for each, size in zip(found.tolist(), sizes.tolist(), strict=True)
        }
        return np.where(np.isin(numbers, sorted(ranks, key=ranks.__getitem__)[:MAX_ROUTES]), numbers, NO_ROUTE)

    def _told(self, event: ProblemEvent | None) -> set[int]:
        return {self._numbers[tuple(sorted(part.route.items()))] for part in (event.parts if event else ())}

    def _routes_of(self, rows: Rows) -> Rows:
        """From the names, as a series' traits may leave out some of its labels."""
        self._series = grown(self._series, len(self._fleet.names))
        routes = self._series["route"]
        for row in rows[routes[rows] == UNKNOWN].tolist():
            _, labels = split_name(self._fleet.names[row])
            route = tuple((key, labels[key][:LONGEST_VALUE]) for key in self._labels if key in labels)
            routes[row] = self._numbers[route]
        return routes[rows]

    def _part(self, route: dict[str, str], findings: Records, census: Census) -> Part:
        whole = describe(self._fleet, findings, census)
        labels = dict(sorted((whole.labels | route).items()))
        part = Part(route, whole.title, labels, len(findings), whole.group_count, whole.top[:TOP_SERIES])
        spare = sorted(labels.keys() - route.keys(), key=lambda key: (len(key) + len(labels[key]), key))
        while (part.top or spare) and len(msgspec.json.encode(part)) > PART_BYTES:
            if part.top:
                part.top.pop()
            else:
                del part.labels[spare.pop()]
        return part
