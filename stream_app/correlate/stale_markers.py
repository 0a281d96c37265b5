"""Retiring series at their stale markers, which travel among the evidence and so come after their last points.

Prometheus also marks the series of a target that it fails to scrape, and sets its `up` to 0. Such a target has not
gone away but is down. So its series are waited for, and fall silent, until `up` is 1 again or is marked itself.
"""

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.points import Flags, Rows, rows_where
from detectors.core.records import Records, take
from detectors.correlator import Correlator
from detectors.groups.strength.presence import Presence
from detectors.problems.events import ProblemEvent


class StaleMarkers:
    """All that it knows is in the correlator's fleet, and is stored with that."""

    def __init__(self, correlator: Correlator) -> None:
        self._correlator, self._fleet = correlator, correlator.fleet
        self._retire_marked()

    def process(self, evidence: Records) -> list[ProblemEvent]:
        """As `Correlator.process`. A marker takes effect at the end of its second, however the seconds are batched."""
        if not (len(self._down) or evidence["stale"].any()):
            return self._correlator.process(evidence)
        events = []
        for stretch in _split_after(evidence, evidence["stale"]):
            for part in _split_after(stretch, self._up_again(stretch)):
                events += self._correlator.process(take(part, ~part["stale"]))
                markers = take(part, part["stale"])
                if len(markers) or self._up_again(part).any():
                    np.maximum.at(self._fleet.signals["stale_at"], self._fleet.rows(markers["key"]), markers["time"])
                    self._retire_marked()
        return events

    def _up_again(self, evidence: Records) -> Flags:
        return np.isin(evidence["key"], self._down) & (evidence["value"] != 0)

    def _retire_marked(self) -> None:
        signals, keys, groups = self._fleet.signals, self._fleet.places["key"], self._fleet.places["group"]
        marked = rows_where(signals["stale_at"] > signals["time"])
        marked = marked[~np.isin(signals["presence"][marked], (Presence.ABSENT, Presence.RETIRED))]
        down = self._down_among(rows_where(np.isin(groups, groups[marked])))
        self._down = keys[down]  # of the `up` series that keep others from retiring
        if len(marked):
            self._correlator.retire(keys[marked[~np.isin(groups[marked], groups[down])]])

    def _down_among(self, rows: Rows) -> Rows:
        signals, names = self._fleet.signals, self._fleet.names
        zero = rows[(signals["value"][rows] == 0) & (signals["time"][rows] > signals["stale_at"][rows])]
        return np.array([row for row in zero.tolist() if names[row].startswith("up{")], np.int32)


def _split_after(evidence: Records, chosen: Flags) -> list[Records]:
    """At the end of each second that has a chosen point."""
    seconds = evidence["time"] // SECOND
    return np.split(evidence, np.searchsorted(seconds, np.unique(seconds[chosen]), side="right"))
