"""Telling news from what a backlog may already hold the end of."""

from collections import deque

from detectors.core.durations import MINUTE, SECOND
from detectors.core.points import NEVER
from detectors.core.timestamps import parse_iso
from detectors.groups.strength.pools import LEAST_CALM
from detectors.problems.events import ProblemEvent
from stream_app.correlate.stage import Progress

FRESH = LEAST_CALM // 2  # the points that would end a problem with an event so recent cannot exist yet
PATIENCE = 5 * MINUTE  # with a watermark that stands still; a needless page is then better than none
MOST_AWAITED = 100


class Backlog:
    """How much of the input has come through all the agents. Times are Kafka's or the wall clock's."""

    def __init__(self, hold: int, now: int) -> None:
        self.cleared = NEVER  # all that was produced by then has been weighed, and its problem events have been read
        self._hold, self._watermark, self._moved = hold, NEVER, now
        self._awaited: deque[tuple[int, int]] = deque()  # watermarks, with the stamp of the evidence that they brought
        self._weighed, self._read = NEVER, NEVER
        self._published: tuple[int, int, list[ProblemEvent]] | None = None

    def follow(self, progress: Progress, now: int) -> None:
        """Call once Kafka has the correlator's events."""
        if progress.watermark != self._watermark:
            self._watermark, self._moved = progress.watermark, now
            if len(self._awaited) < MOST_AWAITED:
                self._awaited.append((progress.watermark, min(progress.stamp, now)))
        # What has been reported may still wait in the correlator, until the watermark has passed its stamp too.
        while self._awaited and self._awaited[0][1] + SECOND <= progress.watermark:
            self._weighed = self._awaited.popleft()[0]
        if now - self._moved > PATIENCE + self._hold:
            self._weighed = now
        self._published = self._published or (now, self._weighed, progress.open_problems)

    def read(self, as_of: int) -> list[ProblemEvent] | None:
        """The problems topic has been read as it was at `as_of`. Give the correlator's problems of before then."""
        self._read = as_of
        if not self._published or as_of <= self._published[0]:
            return None
        (_, self.cleared, open_problems), self._published = self._published, None
        return open_problems

    def is_current(self, event: ProblemEvent, since: int) -> bool:
        """Whether the problem was still open at `since`, given that no end of it has been read."""
        age = self._read - parse_iso(event.timestamp)
        return self._read >= since and (abs(age) <= FRESH or self.cleared >= since)
