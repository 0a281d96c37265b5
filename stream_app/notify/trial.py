"""A made-up page, sent the way that a real one is."""

import asyncio
import secrets
from collections.abc import Mapping

from msgspec.structs import replace

from detectors.core.events import digest, rfc3339
from detectors.core.names import series_name
from detectors.problems.events import TopSeries
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.notify.channels import Channel, Undelivered, open_channel
from stream_app.notify.messages import Change, Message, Notification
from stream_app.receivers import Receiver

TITLE = "This is a test page from Outvote, and nothing is wrong"


async def send_test_page(
    config: WorkerConfig, receivers: Mapping[str, Receiver], labels: dict[str, str]
) -> dict[str, str | None]:
    """By receiver, why it did not get the page, or None. Each instance of an Alertmanager is tried by itself."""
    channels = {}
    for name, receiver in receivers.items():
        if len(receiver.alertmanager) < 2:
            channels[name] = open_channel(name, receiver, config)
            continue
        for number, url in enumerate(receiver.alertmanager, 1):
            instance = receiver.model_copy(update={"alertmanager": [url]})
            channels[f"{name}, instance {number}"] = open_channel(name, instance, config)
    page = _page(labels, config.route_by)
    return dict(zip(channels, await asyncio.gather(*(_try(each, page) for each in channels.values())), strict=True))


def _page(labels: dict[str, str], route_by: list[str]) -> Notification:
    time = rfc3339(now() // 1000 * 1000)
    return Notification(
        id=secrets.token_hex(12),
        problem=f"test-{secrets.token_hex(6)}",
        route={label: labels[label] for label in route_by if label in labels},
        labels=labels,
        first_severity="page",
        severity="page",
        started=time,
        timestamp=time,
        title=TITLE,
        score=1.0,
        series_count=1,
        group_count=1,
        top=[TopSeries(series_name("example_latency", labels), "spike", 610.0, 101.0, 9.2)],
    )


async def _try(channel: Channel, page: Notification) -> str | None:
    changes: dict[Change, Notification] = {"opened": page, "resolved": replace(page, reason="recovered")}
    messages = [Message(digest(f"{page.id} {event}"), event, each, now(), test=True) for event, each in changes.items()]
    try:
        for message in filter(channel.wants, messages):
            await channel.send(message)
    except Undelivered as failure:
        return str(failure)
    finally:
        await channel.close()
    return None
