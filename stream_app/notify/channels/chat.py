"""Chat, mail and paging services, through Apprise."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from detectors.core.errors import OutvoteError
from stream_app.config import WorkerConfig
from stream_app.notify.channels.base import Channel, Undelivered
from stream_app.notify.channels.wording import inert, outcome, series_line
from stream_app.notify.messages import Message
from stream_app.receivers import Receiver

# In characters. A message then fits Discord's 2,000, the least of the common chats.
LONGEST_TITLE, LONGEST_NAME, LONGEST_BODY = 200, 200, 1500
TOP_SERIES = 5
SHARED_PAUSE_SECONDS = 600  # for a URL with several targets, where each attempt repeats the page to those that work

_STATUS = re.compile(r"\berror=(\d{3})\b")


class Chat(Channel):
    def __init__(self, receiver: Receiver, config: WorkerConfig) -> None:
        import apprise

        super().__init__(receiver, config)
        # These log URLs, and what the services answer.
        for library in "apprise", "urllib3":
            logging.getLogger(library).handlers, logging.getLogger(library).propagate = [logging.NullHandler()], False
        asset = apprise.AppriseAsset(
            app_id="Outvote", app_desc="Outvote", app_url="", image_url_mask="", image_url_logo=""
        )
        if not (service := apprise.Apprise.instantiate(receiver.urls[0], asset)):
            raise OutvoteError("Apprise does not know its kind of URL, or misses a part of it")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        if len(service) > 1:
            self.longest_pause_seconds = SHARED_PAUSE_SECONDS
        self._apprise, self._thread = apprise.Apprise(service, asset), ThreadPoolExecutor(1, "apprise")

    def wants(self, message: Message) -> bool:
        """People get no updates, and one message for a page that is late or a test."""
        if message.late:
            return message.event == "resolved"
        return message.wakes or (message.event == "resolved" and not message.test)

    async def send(self, message: Message) -> None:
        await asyncio.wrap_future(self._thread.submit(self._send, message))

    def _send(self, message: Message) -> None:
        notification, resolved = message.notification, message.event == "resolved"
        if resolved:
            heading = f"Missed {notification.severity}, now over" if message.late else "Resolved"
            kind = "success" if notification.reason == "recovered" else "info"
        else:
            heading, kind = notification.severity.title(), "failure" if notification.severity == "page" else "warning"
        title = f"{heading}: {_shown(notification.title, LONGEST_TITLE)}"
        with closing(self._apprise.notify(self._body(message), title, kind, body_format="text")) as result:
            if not result:
                status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
                raise Undelivered(f"it answered with status {status[1]}" if status else "Apprise could not deliver it")

    def _body(self, message: Message) -> str:
        notification = message.notification
        lines = [f"{outcome(notification)}."] if message.event == "resolved" else []
        lines.append(f"{notification.series_count:,} series, since {_shown(notification.started)}")
        if labels := ", ".join(f"{name}={value}" for name, value in notification.labels.items()):
            lines.append(f"Labels: {_shown(labels)}")
        lines.append(notification.link(self._console_url) or f"Problem {_shown(notification.follows)}")
        for top in notification.top[:TOP_SERIES] if message.wakes or message.late else ():
            if len("\n".join([*lines, line := f"• {series_line(top, _shown)}"])) <= LONGEST_BODY:
                lines.append(line)
        return "\n".join(lines)


def _shown(text: str, longest: int = LONGEST_NAME) -> str:
    return inert(text if len(text) <= longest else text[: longest - 1] + "…")
