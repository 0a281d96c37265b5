"""The open problems, and what each receiver is owed of them. There is no I/O here.

A notification's identity and labels depend on the problem events alone, so reading those again gives the same ones.
"""

from collections.abc import Callable, Collection, Sequence

import msgspec
from msgspec.structs import replace

from detectors.core.durations import MINUTE
from detectors.core.events import digest
from detectors.problems.events import Part, ProblemEvent, Severity
from stream_app.notify.messages import Notification
from stream_app.notify.outbox import Outbox
from stream_app.receivers import Receiver

MOST_ENDINGS = 2000  # far more than a correlator's replay repeats
LOST_AFTER = 10 * MINUTE  # so that a correlator which is replaying its log is not taken to have lost a problem
LOST = "lost"


class Problem(msgspec.Struct, forbid_unknown_fields=True):
    recorded: int  # when its latest event reached Kafka
    latest: ProblemEvent | None = None  # None while it is known only as the one that another was merged into
    seen: set[str] = set()  # the ids of its events
    first_labels: dict[Severity, dict[str, dict[str, str]]] = {}  # by notification


class Ending(msgspec.Struct, frozen=True, array_like=True):
    reason: str
    timestamp: str | None = None
    merged_into: str | None = None


class StoredLedger(msgspec.Struct, forbid_unknown_fields=True):
    problems: dict[str, Problem] = {}
    endings: dict[str, Ending] = {}  # of the latest problems, oldest first
    outboxes: dict[str, Outbox] = {}  # by the receiver's key


class Ledger:
    """An end is passed on as soon as it is read. All other news waits for `announce`, as it may be over already."""

    def __init__(self, receivers: Sequence[Receiver], stored: StoredLedger, now: int) -> None:
        self._receivers, self._problems, self._endings = receivers, stored.problems, stored.endings
        self.outboxes = {each.key: stored.outboxes.get(each.key) or Outbox() for each in receivers}
        self._news = dict.fromkeys(self._problems, now)  # by problem, since when it has waited

    def stored(self) -> StoredLedger:
        return StoredLedger(self._problems, self._endings, self.outboxes)

    def read(self, event: ProblemEvent, recorded: int, now: int) -> bool:
        """Say whether the event was new."""
        if event.problem in self._endings:
            return False
        if event.event == "resolved":
            self._end(event.problem, Ending(event.reason or LOST, event.timestamp, event.merged_into), event, now)
            return True
        problem = self._problems.setdefault(event.problem, Problem(recorded))
        if event.id in problem.seen:
            return False
        problem.seen.add(event.id)
        problem.recorded, problem.latest = recorded, event
        for part in _parts(event):
            problem.first_labels.setdefault(event.severity, {}).setdefault(_identity(event, part), part.labels)
        self._news.setdefault(event.problem, now)
        return True

    def compare(self, open_problems: Collection[ProblemEvent], weighed: int, now: int) -> bool:
        """Follow the correlator where the topic fails to, and say whether it did.

        Retention may have deleted a problem's events, and a correlator that has lost its state resolves nothing.
        """
        found = [event for event in open_problems if self.read(event, now, now)]
        unknown = sorted(self._problems.keys() - {event.problem for event in open_problems})
        lost = [name for name in unknown if self._problems[name].recorded + LOST_AFTER < weighed]
        for name in lost:
            self._end(name, Ending(LOST), None, now)
        return bool(found or lost)

    def announce(self, is_current: Callable[[ProblemEvent, int], bool], now: int) -> bool:
        """Queue the news that is known to hold, given since when it has waited. Say whether there was any."""
        current = [
            (problem, problem.latest)
            for name, since in self._news.items()
            if (problem := self._problems[name]).latest and is_current(problem.latest, since)
        ]
        for problem, event in current:
            del self._news[event.problem]
            for receiver in self._receivers:
                if event.severity == "page" or receiver.notices:
                    self._tell(receiver, problem, event, now)
        return bool(current)

    def _tell(self, receiver: Receiver, problem: Problem, event: ProblemEvent, now: int) -> None:
        """A part that a merged problem has told of already goes on in that notification, so nobody is woken twice."""
        outbox = self.outboxes[receiver.key]
        following = [each for each in outbox.open.values() if each.follows == event.problem]
        following.sort(key=lambda each: (each.severity == "page", not each.merged_into), reverse=True)
        for part in _parts(event):
            if told := next((each for each in following if each.route == part.route), None):
                latest = replace(told, **_standing(event, part))
                if event.severity == "page" != told.severity:
                    outbox.put("escalated", replace(latest, severity="page"), event.id, now)
                elif (latest.title, latest.series_count) != (told.title, told.series_count):
                    outbox.put("updated", latest, event.id, now)
                continue
            identity = _identity(event, part)
            labels = problem.first_labels[event.severity][identity]
            if receiver.takes(labels, self._receivers):
                outbox.put("opened", notification_of(event, replace(part, labels=labels)), event.id, now)

    def _end(self, name: str, ending: Ending, event: ProblemEvent | None, now: int) -> None:
        """The notifications of a merged problem stay open until the problem that goes on has ended."""
        self._problems.pop(name, None)
        self._news.pop(name, None)
        heir, last = ending.merged_into, ending
        # The topic's partitions are read in any order, so the heir may have ended already.
        for _ in self._endings:
            if heir not in self._endings:
                break
            last = self._endings[heir]
            heir = last.merged_into
        self._endings[name] = ending
        if len(self._endings) > MOST_ENDINGS:
            del self._endings[next(iter(self._endings))]
        if heir:
            self._problems.setdefault(heir, Problem(now))
            self._news.setdefault(heir, now)
        for outbox in self.outboxes.values():
            for told in [each for each in outbox.open.values() if each.follows == name]:
                if heir:
                    outbox.put("updated", replace(told, merged_into=heir), heir, now)
                else:
                    outbox.put("resolved", _ended(told, last, event), "", now)


def notification_of(event: ProblemEvent, part: Part) -> Notification:
    return Notification(
        id=_identity(event, part),
        problem=event.problem,
        route=part.route,
        labels=part.labels,
        first_severity=event.severity,
        severity=event.severity,
        started=event.started,
        **_standing(event, part),
    )


def _ended(told: Notification, ending: Ending, event: ProblemEvent | None) -> Notification:
    if event and (part := next((each for each in _parts(event) if each.route == told.route), None)):
        told = replace(told, **_standing(event, part))
    return replace(told, reason=ending.reason, timestamp=ending.timestamp or told.timestamp)


def _parts(event: ProblemEvent) -> list[Part]:
    return event.parts or [Part({}, event.title, event.labels, event.series_count, event.group_count, event.top)]


def _identity(event: ProblemEvent, part: Part) -> str:
    return digest(f"{event.problem} {sorted(part.route.items())}")


def _standing(event: ProblemEvent, part: Part) -> dict:
    """The fields of a notification that follow its problem."""
    counts = {"series_count": part.series_count, "group_count": part.group_count}
    return {"timestamp": event.timestamp, "score": event.score, "title": part.title, "top": part.top, **counts}
