"""One receiver's open notifications, and the messages that wait for it."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from detectors.core.durations import DAY
from detectors.core.events import digest
from stream_app.notify.messages import Change, Message, Notification

MOST_ENDED = 1000  # notifications that are over and still wait. One that is open is never given up
KEPT_FOR = DAY  # after its end


class Outbox(msgspec.Struct, forbid_unknown_fields=True):
    """Both tables are by notification. Each notification's messages keep their order, and wait for no other's."""

    open: dict[str, Notification] = {}
    waiting: dict[str, list[Message]] = {}

    def put(self, event: Change, notification: Notification, cause: str, now: int) -> None:
        """`cause` tells updates apart. Any message makes a waiting update needless."""
        if event == "resolved":
            del self.open[notification.id]
        else:
            self.open[notification.id] = notification
        identity = digest(f"{notification.id} {event} {cause if event == 'updated' else ''}")
        earlier = [each for each in self.waiting.get(notification.id, ()) if each.event != "updated"]
        self.waiting[notification.id] = [*earlier, Message(identity, event, notification, now)]

    def heads(self) -> Iterator[Message]:
        """The next message of each notification, the oldest notification first."""
        for first, *later in self.waiting.values():
            yield replace(first, late=True) if later and later[-1].event == "resolved" else first

    def acknowledge(self, sent: Message) -> None:
        key = sent.notification.id
        if left := [each for each in self.waiting.get(key, ()) if each.id != sent.id]:
            self.waiting[key] = [replace(each, late=sent.late) for each in left]
        else:
            self.waiting.pop(key, None)

    def give_up(self, now: int) -> int:
        """Drop what is too old or too much, notices before pages. Return the number of messages."""
        ended = [messages[-1] for key, messages in self.waiting.items() if key not in self.open]
        ended.sort(key=lambda last: (last.notification.severity == "page", last.queued), reverse=True)
        dropped = [last for place, last in enumerate(ended) if place >= MOST_ENDED or now - last.queued > KEPT_FOR]
        return sum(len(self.waiting.pop(last.notification.id)) for last in dropped)
