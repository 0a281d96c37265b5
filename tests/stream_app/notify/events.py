"""Problem events that are made up, and a ledger to read them."""

import msgspec

from detectors.core.events import digest
from detectors.problems.events import Part, ProblemEvent, TopSeries
from stream_app.notify.ledger import Ledger, StoredLedger
from stream_app.receivers import Receiver

NOW = 1_767_225_900_000
TOP = [TopSeries('latency{pod="checkout-7",service="checkout"}', "spike", 610.0, 101.0, 9.2)]


def event(problem, kind="opened", teams=(), count=1, **fields):
    """With a part for each of the `teams`."""
    parts = [Part({"team": team}, f"{team} is slow", {"team": team}, 1, 1, TOP) for team in teams]
    usual = {
        "id": digest(f"{problem} {kind} {teams} {count} {fields}"),
        "severity": "page",
        "timestamp": "2026-01-01T00:05:00Z",
        "started": "2026-01-01T00:00:00Z",
        "title": f"latency is high on {count} pods",
        "labels": {"service": "checkout"},
        "reason": "recovered" if kind == "resolved" else None,
    }
    counts = {"series_count": count, "group_count": count}
    return ProblemEvent(problem=problem, event=kind, score=7.1, top=TOP, parts=parts, **counts, **usual | fields)


def merged(problem, into, **fields):
    return event(problem, "resolved", reason="merged", merged_into=into, **fields)


class Desk:
    """A ledger whose receivers have these options. No message is ever sent."""

    def __init__(self, *options):
        self.receivers = [
            Receiver(webhook="http://127.0.0.1/", name=str(number), **each)
            for number, each in enumerate(options or [{}])
        ]
        self.ledger = Ledger(self.receivers, StoredLedger(), NOW)

    def outbox(self, number=0):
        return self.ledger.outboxes[str(number)]

    def read(self, *events):
        """As one stretch of the topic, with no backlog behind it."""
        for each in events:
            self.ledger.read(each, NOW, NOW)
        self.ledger.announce(lambda *_: True, NOW)
        return self

    def take(self, number=0):
        messages = []
        while message := next(self.outbox(number).heads(), None):
            self.outbox(number).acknowledge(message)
            messages.append(message)
        return messages

    def told(self, number=0):
        return [
            (each.event, each.notification.problem, *each.notification.route.values()) for each in self.take(number)
        ]

    def restart(self):
        stored = msgspec.msgpack.decode(msgspec.msgpack.encode(self.ledger.stored()), type=StoredLedger)
        self.ledger = Ledger(self.receivers, stored, NOW)
