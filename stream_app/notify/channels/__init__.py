"""The ways to reach a receiver. A new one is a module and a line in `_CHANNELS`."""

from detectors.core.errors import OutvoteError
from stream_app.config import WorkerConfig
from stream_app.notify.channels.alertmanager import Alertmanager
from stream_app.notify.channels.base import Channel, Undelivered
from stream_app.notify.channels.chat import Chat
from stream_app.notify.channels.webhook import Webhook
from stream_app.receivers import Kind, Receiver

__all__ = ["Channel", "Undelivered", "open_channel"]

_CHANNELS: dict[Kind, type[Channel]] = {"alertmanager": Alertmanager, "webhook": Webhook, "apprise": Chat}


def open_channel(name: str, receiver: Receiver, config: WorkerConfig) -> Channel:
    """Connects to nothing yet."""
    try:
        return _CHANNELS[receiver.kind](receiver, config)
    except OutvoteError as error:
        raise OutvoteError(f"the receiver {name} in `notify` cannot be used: {error}") from None
