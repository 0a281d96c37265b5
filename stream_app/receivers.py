"""The tables of the `notify` setting: where notifications go, and which."""

import base64
import binascii
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator, model_validator

from detectors.core.durations import MINUTE, SECOND, parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.events import digest
from detectors.core.rules import glob

Kind = Literal["alertmanager", "webhook", "apprise"]
OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)

_OVER_HTTP = {"token", "ca_file", "cert_file", "key_file"}
_OPTIONS = {"alertmanager": {*_OVER_HTTP, "resend_every"}, "webhook": {*_OVER_HTTP, "secret"}, "apprise": set()}
_ENCODED_SECRET = "whsec_"


def check_http_url(url: str) -> None:
    """The error does not repeat the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return
    except ValueError:
        pass
    raise ValueError("write a whole URL that begins with http:// or https://")


class Receiver(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    alertmanager: Annotated[list[SecretStr], OneOrMore] = []
    webhook: SecretStr | None = None
    apprise: SecretStr | None = None

    name: str | None = Field(None, pattern=r"^[A-Za-z0-9._-]{1,64}$")
    match: dict[str, Annotated[list[str], OneOrMore]] = {}
    fallback: bool = False
    notices: bool = False

    secret: SecretStr | None = Field(None, min_length=1)
    token: SecretStr | None = Field(None, min_length=1)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    resend_every: str = "30s"

    @field_validator("resend_every")
    @classmethod
    def _alerts_stay_alive(cls, text: str) -> str:
        try:
            if SECOND <= parse_duration(text) <= 5 * MINUTE:
                return text
        except OutvoteError as error:
            raise ValueError(str(error)) from None
        raise ValueError("it must be from 1s to 5m")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in get_args(Kind)) != 1:
            raise ValueError("give exactly one of alertmanager, webhook and apprise, with its URL")
        if foreign := self.model_fields_set & set().union(*_OPTIONS.values()) - _OPTIONS[self.kind]:
            raise ValueError(f"{min(foreign)} does not apply to {self.kind}")
        return self

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        for url in self.urls if self.kind != "apprise" else ():
            check_http_url(url)
            if self.token and urlsplit(url).username is not None:
                raise ValueError("give a token, or a user in the URL, and not both")
        if self.token and not self.token.get_secret_value().isprintable():
            raise ValueError("the token holds a line break or another control character")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        self.signing_key()
        return self

    @property
    def kind(self) -> Kind:
        return next(kind for kind in get_args(Kind) if getattr(self, kind))

    @property
    def urls(self) -> list[str]:
        """They hold secrets."""
        return [url.get_secret_value() for url in (*self.alertmanager, self.webhook, self.apprise) if url]

    @property
    def key(self) -> str:
        """What its queue is stored under, whatever its place in the list."""
        return self.name or digest(repr((self.urls, sorted(self.match.items()))))

    def signing_key(self) -> bytes | None:
        secret = self.secret.get_secret_value() if self.secret else ""
        if not secret.startswith(_ENCODED_SECRET):
            return secret.encode() or None
        try:
            return base64.b64decode(secret.removeprefix(_ENCODED_SECRET), validate=True)
        except binascii.Error:
            raise ValueError(f"a secret that begins with {_ENCODED_SECRET} must go on in base64") from None

    def takes(self, labels: Mapping[str, str], receivers: Sequence["Receiver"]) -> bool:
        """Whether a notification with these labels is for this one of the `receivers`."""
        if self.fallback and any(each.match and not each.fallback and each.takes(labels, ()) for each in receivers):
            return False
        return all(glob(*globs)(labels.get(label, "")) for label, globs in self.match.items())


def by_name(receivers: Sequence[Receiver]) -> dict[str, Receiver]:
    """Under the names that the log and the metrics use. The second webhook with no name is `webhook-2`."""
    named, counts = {}, Counter[str]()
    for receiver in receivers:
        counts[receiver.kind] += 1
        named[receiver.name or f"{receiver.kind}-{counts[receiver.kind]}"] = receiver
    if len(named) < len(receivers) or len({receiver.key for receiver in receivers}) < len(receivers):
        raise ValueError("two receivers have the same name, or the same URL and match")
    return named
