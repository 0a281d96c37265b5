"""What is yet to be written to the archive. Stages add to it and go on, so a slow Redis holds up no scoring."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from detectors.core.events import Event
from detectors.problems.events import TopSeries
from detectors.problems.record import ProblemRecord
from training.store.archive import Archive, Ending, Opening, Standing


@dataclass
class _Pending:
    openings: dict[str, Opening] = field(default_factory=dict)
    endings: dict[str, Ending] = field(default_factory=dict)
    problems: dict[str, ProblemRecord] = field(default_factory=dict)
    standing: Standing | None = None


class Archiver:
    """A checkpoint is saved only after `flush`, so whatever a crash loses here is replayed."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._pending, self._standing = archive, _Pending(), Standing(0, [])
        self._adding, self._flushing = threading.Lock(), threading.Lock()

    @property
    def is_behind(self) -> bool:
        return any(vars(self._pending).values())

    def add_incidents(self, events: Iterable[Event]) -> None:
        new = _Pending()
        for each in events:
            if each.event == "opened":
                point = TopSeries(each.series, each.kind, each.value, each.expected, each.score, each.rate)
                new.openings[each.incident] = Opening(each.timestamp, point)
            elif each.reason:
                new.endings[each.incident] = Ending(each.timestamp, each.reason)
        with self._adding:
            self._merge(self._pending, new)

    def add_problems(self, records: dict[str, ProblemRecord], standing: Standing) -> None:
        moved, self._standing = standing != self._standing, standing
        with self._adding:
            self._merge(self._pending, _Pending(problems=records, standing=standing if moved else None))

    def flush(self) -> None:
        """Raises the client's errors, and then keeps what it had."""
        with self._flushing:
            with self._adding:
                taken, self._pending = self._pending, _Pending()
            try:
                self._archive.incidents.write(taken.openings, taken.endings)
                self._archive.problems.write({id: each.latest for id, each in taken.problems.items()}, taken.problems)
                if taken.standing:
                    self._archive.set_standing(taken.standing)
            except BaseException:
                with self._adding:
                    self._pending = self._merge(taken, self._pending)
                raise

    def _merge(self, earlier: _Pending, later: _Pending) -> _Pending:
        """Beyond what the archive would keep anyway, the oldest go."""
        archive, earlier.standing = self._archive, later.standing or earlier.standing
        for name, drawer in (
            ("openings", archive.incidents),
            ("endings", archive.incidents),
            ("problems", archive.problems),
        ):
            items = getattr(earlier, name)
            items.update(getattr(later, name))
            if len(items) > 1.1 * drawer.most:
                setattr(earlier, name, dict(list(items.items())[-drawer.most :]))
        return earlier
