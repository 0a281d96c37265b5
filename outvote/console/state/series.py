"""Every series that the console has heard of, with its latest verdict."""

import threading
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from detectors.core.names import Keys, keys_of
from detectors.core.points import NEVER
from detectors.core.records import Records, RecordType, joined, raw, take
from detectors.core.rules import glob
from detectors.core.verdicts import Remark
from detectors.groups.evidence import EVIDENCE
from outvote.console.state.search import matching, searchable
from outvote.console.state.stops import STOP, Stop

ROOM, KEPT = 2, 1.5  # times `max_series`: the most series, and those that are kept when there are more

Order = Literal["score", "name"]


class _Named(NamedTuple):
    name: str
    text: str
    key: int


class _Columns(NamedTuple):
    names: np.ndarray
    texts: list[str]
    keys: Keys

    @classmethod
    def of(cls, series: Iterable[_Named]) -> "_Columns":
        ordered = sorted(series, key=attrgetter("name"))
        names, texts, keys = (list(map(attrgetter(field), ordered)) for field in _Named._fields)
        return cls(np.array(names, object), texts, np.array(keys, np.uint64))


class _LatestByKey:
    """Of records that have a key and a time, and that come in any order."""

    def __init__(self, kind: RecordType) -> None:
        self.records: Records = np.zeros(0, kind)  # by key

    def add(self, records: Records) -> None:
        order = np.lexsort((records["time"], records["key"]))
        keys = records["key"][order]
        latest = take(records, order[np.append(keys[1:] != keys[:-1], True)])
        places, known = self._find(latest["key"])
        later = np.flatnonzero(known)[latest["time"][known] >= self.records["time"][places[known]]]
        raw(self.records)[places[later]] = raw(latest)[later]
        if not known.all():
            whole = joined([self.records, take(latest, ~known)])
            self.records = take(whole, np.argsort(whole["key"], kind="stable"))

    def of(self, keys: Keys) -> Records:
        latest, (places, known) = np.zeros(len(keys), self.records.dtype), self._find(keys)
        latest["time"] = NEVER
        raw(latest)[known] = raw(self.records)[places[known]]
        return latest

    def keep(self, keys: Keys) -> None:
        self.records = take(self.records, np.isin(self.records["key"], keys))

    def _find(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        order, places = np.argsort(keys), np.zeros(len(keys), np.intp)  # in order, they are found in the cache
        places[order] = self.records["key"].searchsorted(keys[order])
        known = places < len(self.records)
        known[known] = self.records["key"][places[known]] == keys[known]
        return places, known


class SeriesIndex:
    def __init__(self, max_series: int) -> None:
        self._max_series = max_series
        self._named: dict[str, _Named] = {}
        self._by_name: _Columns | None = None
        self._verdicts, self._stops = _LatestByKey(EVIDENCE), _LatestByKey(STOP)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._named)

    def __contains__(self, series: str) -> bool:
        return series in self._named

    def add_names(self, names: Sequence[str]) -> None:
        if not (new := [name for name in names if name not in self._named]):
            return
        named = list(map(_Named, new, (searchable([name]) for name in new), keys_of(new).tolist()))
        with self._lock:
            self._named.update(zip(new, named, strict=True))
            self._by_name = None
            if len(self._named) > ROOM * self._max_series:
                self._forget_oldest()

    def add_verdicts(self, evidence: Records) -> None:
        """In any order, and before or after their names."""
        with self._lock:
            self._verdicts.add(evidence)

    def add_stops(self, stops: Records) -> None:
        """In any order, and before or after the series' verdicts."""
        if not len(stops):
            return
        with self._lock:
            self._stops.add(stops)
            if len(held := self._stops.records) > ROOM * self._max_series:
                self._stops.keep(held["key"][self._newest(held["time"])])

    def search(self, query: str, pattern: str | None, order: Order) -> list[str]:
        """By score, the series in an incident come first, and those that have ended last."""
        with self._lock:
            self._by_name = columns = self._by_name or _Columns.of(self._named.values())
        places = np.array(matching(range(len(columns.texts)), query, columns.texts.__getitem__), np.intp)
        if pattern is not None:
            places = places[np.fromiter(map(bool, map(glob(pattern), columns.names[places])), bool, len(places))]
        if order == "score":
            latest, stops = self.latest(columns.keys[places])
            calm = (latest["remarks"] & Remark.IN_INCIDENT == 0) & (stops != Stop.SILENT)
            absent = (stops != Stop.SILENT) & ((stops != Stop.NONE) | (latest["time"] == NEVER))
            places = places[np.lexsort((-latest["score"], calm, absent))]
        return columns.names[places].tolist()

    def latest(self, keys: Keys) -> tuple[Records, np.ndarray]:
        """Each series' verdict, whose time is `NEVER` if it has none, and its `Stop`."""
        with self._lock:
            verdicts, stops = self._verdicts.of(keys), self._stops.of(keys)
        return verdicts, np.where(stops["time"] >= verdicts["time"], stops["stop"], Stop.NONE)

    def _newest(self, times: np.ndarray) -> np.ndarray:
        return np.argsort(times, kind="stable")[-int(KEPT * self._max_series) :]

    def _forget_oldest(self) -> None:
        named = list(self._named.values())
        keys = np.array([each.key for each in named], np.uint64)
        kept = self._newest(self._verdicts.of(keys)["time"])
        self._named = {named[place].name: named[place] for place in kept.tolist()}
        self._verdicts.keep(keys[kept])
