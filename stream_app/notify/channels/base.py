"""What a sender needs of a channel."""

from abc import ABC, abstractmethod

from stream_app.config import WorkerConfig
from stream_app.notify.messages import Message, Notification
from stream_app.receivers import Receiver


class Undelivered(Exception):
    """Its text is safe to show: it holds no part of a URL, and nothing that the receiver wrote."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after  # seconds for which the receiver has asked to be left alone


class Channel(ABC):
    longest_pause_seconds: float = 30
    """Between two attempts."""
    resend_seconds: float | None = None
    """How often the receiver must hear again of all that is open."""

    def __init__(self, receiver: Receiver, config: WorkerConfig) -> None:
        self._console_url = config.console_url

    def wants(self, message: Message) -> bool:
        return True

    @abstractmethod
    async def send(self, message: Message) -> None:
        """One attempt. Raises `Undelivered`."""

    async def resend(self, notifications: list[Notification]) -> None:  # noqa: B027
        """Raises `Undelivered`."""

    async def close(self) -> None:  # noqa: B027
        """Stop what is under way. The channel may be used again."""
