"""Telling a series that was replaced from one that died.

A series was replaced if another of its family (`family_of`) began at about the time that it stopped. Each beginning
accounts for one stop, so a pod that dies during a rollout is still noticed. The two series may be on different
shards, so every shard hears of all beginnings and stops as notices, and pairs them in the same way.
"""

from collections.abc import Sequence

import numpy as np

from detectors.core.durations import MINUTE
from detectors.core.names import family_of, keys_of
from detectors.core.points import NEVER, Times, Values
from detectors.core.records import Records, StoredArray, joined, new_records, record, take
from detectors.jit import kernel

WINDOW = 30 * MINUTE  # by which a replacement may come before or after a stop
WINDOW_STEPS = 5  # or this many steps, for a slow series
KEPT_WINDOWS = 8

NOTICE = record(
    family="u8",
    series="u8",
    time="i8",  # of the first or the last point; NEVER takes back a stop
    window="i8",
    told="i8",  # by the watermarks
    began="?",
)


def notices_of(names: Sequence[str], began: bool, times: Times, steps: Values, watermark: int) -> Records:
    """For those of the series that have a family."""
    families = list(map(family_of, names))
    kept = np.flatnonzero([family is not None for family in families])
    notices = new_records(NOTICE, len(kept))
    notices["family"] = keys_of([family for family in families if family is not None])
    notices["series"] = keys_of([names[index] for index in kept.tolist()])
    notices["time"], notices["window"] = times[kept], np.maximum(WINDOW, WINDOW_STEPS * steps[kept])
    notices["told"], notices["began"] = watermark, began
    return notices


class Turnover:
    """The recent notices of all shards, up to `limit`."""

    def __init__(self, stored: StoredArray | None, limit: int) -> None:
        self._parts, self._limit = [stored.load(NOTICE, "notices") if stored else new_records(NOTICE, 0)], limit

    def stored(self) -> StoredArray:
        return StoredArray.of(self._all())

    def hear(self, notices: StoredArray) -> None:
        self._parts.append(notices.load(NOTICE, "notices"))

    def tidy(self, watermark: int) -> None:
        """Keep the latest notice of each series and kind while it may matter, by family and then by time."""
        notices = self._all()
        if self._parts[1:]:
            notices = take(notices, np.lexsort((notices["began"], notices["series"])))
            superseded = (np.diff(notices["series"]) == 0) & ~np.diff(notices["began"])
            notices = take(notices, np.flatnonzero(~np.append(superseded, False) & (notices["time"] != NEVER)))
            notices = take(notices, np.sort(np.argsort(notices["told"], kind="stable")[-self._limit :]))
            notices = take(notices, np.lexsort((notices["time"], notices["family"])))
        self._parts = [take(notices, np.flatnonzero(watermark - notices["told"] < KEPT_WINDOWS * notices["window"]))]

    def replaced_at(self, names: Sequence[str]) -> Times:
        """When each series' replacement began, or `NEVER`. As of the last `tidy`."""
        notices = self._parts[0]
        if not (names and notices["began"].any()):
            return np.full(len(names), NEVER)
        partner = np.full(len(notices), -1)
        _pair(notices, partner)
        replaced = (partner >= 0) & ~notices["began"] & (notices["series"] != notices["series"][partner])
        times = dict(
            zip(notices["series"][replaced].tolist(), notices["time"][partner[replaced]].tolist(), strict=True)
        )
        return np.array([times.get(key, NEVER) for key in keys_of(names).tolist()])

    def _all(self) -> Records:
        return joined(self._parts)


@kernel
def _pair(notices: Records, partner: Times) -> None:
    """Pair stops with beginnings, the nearest in time first. A rollout lasts while notices come within a window."""
    unpaired = np.empty(len(notices), np.int64)
    for share in 1 / 64, 1 / 16, 1 / 4, 1.0, np.inf:
        count = 0
        for index in range(len(notices)):
            notice, previous = notices[index], notices[max(index - 1, 0)]
            if notice.family != previous.family or notice.time - previous.time > notice.window:
                count = 0
            if partner[index] >= 0:
                continue
            other = unpaired[count - 1] if count else index
            if notice.began != notices[other].began and notice.time - notices[other].time <= share * notice.window:
                partner[index], partner[other], count = other, index, count - 1
            else:
                unpaired[count], count = index, count + 1
