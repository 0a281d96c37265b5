"""Alerts for Alertmanager's v2 API, sent to every instance of a cluster as Prometheus sends them."""

import asyncio
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from detectors.core.durations import MINUTE, SECOND, parse_duration
from detectors.core.events import rfc3339
from detectors.core.timestamps import parse_iso
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.notify.channels.base import Channel, Undelivered
from stream_app.notify.channels.endpoint import Endpoint
from stream_app.notify.channels.wording import outcome, series_line
from stream_app.notify.messages import Message, Notification
from stream_app.receivers import Receiver

ALERT_NAME = "OutvoteProblem"
SEVERITIES = {"page": "critical", "notice": "warning"}
LIFETIME = 30 * MINUTE  # of an alert that is not sent again: time to bring a worker back
BRIEF_LIFETIME = 6 * MINUTE  # of a late page or a test: over the `group_interval` that Alertmanager has by default
BATCH = 100
API = "/api/v2/alerts"


class _Alert(NamedTuple):
    key: tuple[str, str]
    ends: int
    fields: dict[str, object]


class _Instance:
    """Keeps the latest form of each alert until the instance has taken it."""

    def __init__(self, url: str, receiver: Receiver) -> None:
        parts = urlsplit(url)
        self._endpoint = Endpoint(
            parts._replace(path=parts.path.rstrip("/").removesuffix(API) + API).geturl(), receiver
        )
        self._owed: dict[tuple[str, str], _Alert] = {}
        self._posting: asyncio.Task[Undelivered | None] | None = None

    def post(self, alerts: Iterable[_Alert]) -> asyncio.Task[Undelivered | None]:
        """One request at a time, so that no alert overtakes its own end."""
        expired = now() - LIFETIME
        self._owed = {alert.key: alert for alert in (*self._owed.values(), *alerts) if alert.ends > expired}
        if not self._posting or self._posting.done():
            self._posting = asyncio.create_task(self._post())
        return self._posting

    def close(self) -> None:
        self._owed = {}
        if self._posting:
            self._posting.cancel()

    async def _post(self) -> Undelivered | None:
        while batch := list(islice(self._owed.values(), BATCH)):
            try:
                await self._endpoint.post(msgspec.json.encode([alert.fields for alert in batch]))
            except Undelivered as failure:
                return failure
            for alert in batch:
                if self._owed.get(alert.key) is alert:
                    del self._owed[alert.key]
        return None


class Alertmanager(Channel):
    def __init__(self, receiver: Receiver, config: WorkerConfig) -> None:
        super().__init__(receiver, config)
        self._instances = [_Instance(url, receiver) for url in receiver.urls]
        self._own_labels = {"alertname": ALERT_NAME, "outvote": config.name}
        self.resend_seconds = parse_duration(receiver.resend_every) / SECOND

    def wants(self, message: Message) -> bool:
        """A brief alert ends by itself. One that is resolved at once would notify nobody."""
        return message.wakes or not (message.late or message.test)

    async def send(self, message: Message) -> None:
        """One instance is enough. The others get it when they can."""
        lifetime = BRIEF_LIFETIME if message.late or message.test else 0 if message.event == "resolved" else LIFETIME
        alerts = self._alerts(message.notification, lifetime, "Over already: " if message.late else "")
        for posted in asyncio.as_completed([each.post(alerts) for each in self._instances]):
            if not (failure := await posted):
                return
        assert failure
        raise failure

    async def resend(self, notifications: list[Notification]) -> None:
        alerts = [alert for each in notifications for alert in self._alerts(each, LIFETIME)]
        postings = [each.post(alerts) for each in self._instances]
        await asyncio.wait(postings)
        for number, posted in enumerate(postings, 1):
            if failure := posted.result():
                raise Undelivered(f"instance {number}: {failure}")

    async def close(self) -> None:
        for instance in self._instances:
            instance.close()

    def _alerts(self, notification: Notification, lifetime: int, preface: str = "") -> list[_Alert]:
        """Labels are an alert's identity, so a notice that has become a page is two alerts, which end together."""
        time, link = now(), notification.link(self._console_url)
        # The points' times may be anywhere, and Alertmanager refuses an alert that ends before it starts.
        started = parse_iso(notification.started)
        fields: dict[str, object] = {
            "annotations": _annotations(notification, preface) | ({"link": link} if link else {}),
            "startsAt": rfc3339(min(started, time)),
            "endsAt": rfc3339(time + lifetime),
        }
        if link:
            fields["generatorURL"] = link
        alerts = []
        for severity in sorted({notification.first_severity, notification.severity}):
            own = self._own_labels | {"problem": notification.problem, "severity": SEVERITIES[severity]}
            labels = alert_labels(own, notification.labels)
            alerts.append(_Alert((notification.id, severity), time + lifetime, fields | {"labels": labels}))
        return alerts


def alert_labels(own: dict[str, str], of_series: dict[str, str]) -> dict[str, str]:
    """Names become valid ones, and give way as in Prometheus when they are taken.

    >>> alert_labels({"severity": "critical"}, {"severity": "low", "k8s.pod": "a", "k8s_pod": "b", "1st": "c"})
    {'severity': 'critical', 'k8s_pod': 'b', 'exported_severity': 'low', '_1st': 'c', 'exported_k8s_pod': 'a'}
    """
    labels = dict(own)
    valid = {name: re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII) for name in of_series}
    for given in sorted(of_series, key=lambda name: (valid[name] != name, name)):
        name = valid[given]
        while name in labels or name.startswith("__"):
            name = f"exported_{name}"
        labels[name] = of_series[given]
    return labels


def _annotations(notification: Notification, preface: str) -> dict[str, str]:
    lead = notification.top[0] if notification.top else None
    annotations = {
        "summary": preface + notification.title,
        "description": "\n".join(map(series_line, notification.top)),
        "series": lead and lead.series,
        "value": lead and lead.value,
        "expected": lead and lead.expected,
        "score": notification.score,
        "series_count": notification.series_count,
        "group_count": notification.group_count,
        "merged_into": notification.merged_into,
        "outcome": notification.reason and outcome(notification),
    }
    return {name: str(value) for name, value in annotations.items() if value is not None}
