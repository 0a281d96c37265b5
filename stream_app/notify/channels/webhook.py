"""JSON for programs, with the headers of Standard Webhooks."""

import base64
import hmac

import msgspec

from detectors.core.durations import SECOND
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.notify.channels.base import Channel
from stream_app.notify.channels.endpoint import Endpoint
from stream_app.notify.messages import Message
from stream_app.receivers import Receiver


class Webhook(Channel):
    def __init__(self, receiver: Receiver, config: WorkerConfig) -> None:
        super().__init__(receiver, config)
        self._endpoint, self._key = Endpoint(receiver.urls[0], receiver), receiver.signing_key()

    async def send(self, message: Message) -> None:
        body, time = msgspec.json.encode(self._payload(message)), str(now() // SECOND)
        headers = {"webhook-id": message.id, "webhook-timestamp": time}
        if self._key is not None:
            signature = hmac.digest(self._key, f"{message.id}.{time}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        await self._endpoint.post(body, headers)

    def _payload(self, message: Message) -> dict[str, object]:
        fields = msgspec.structs.asdict(message.notification)
        del fields["first_severity"]
        head = {"id": message.id, "notification": fields.pop("id"), "event": message.event}
        tail = {"link": message.notification.link(self._console_url), "late": message.late, "test": message.test}
        return head | fields | tail
