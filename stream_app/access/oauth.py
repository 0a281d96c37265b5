"""Tokens for Kafka's OAUTHBEARER login: from an OAuth server by client credentials, or signed for Amazon MSK."""

import asyncio
import logging
import ssl
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError

ANSWER_SECONDS = 5  # a client does nothing else while it waits for a token
ASSUMED_SECONDS = 60  # for which a token lasts, if its server does not say
RENEW_AFTER = 0.5  # of a token's life, which leaves the rest for trying again

log = logging.getLogger(__name__)
logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each request, with its URL


class Token(NamedTuple):
    value: str
    expires: float  # epoch seconds


class _Answer(msgspec.Struct):
    access_token: str = ""
    expires_in: float | None = None
    error: str = ""


@dataclass(frozen=True)
class ClientCredentials:
    url: str
    client_id: str
    secret: str = field(repr=False)
    scope: str | None
    ca_file: Path | None

    def fetch(self) -> Token:
        import httpx

        asked, form = time.time(), {"grant_type": "client_credentials", **({"scope": self.scope} if self.scope else {})}
        login = quote_plus(self.client_id), quote_plus(self.secret)  # as RFC 6749 has it
        try:
            trusted = ssl.create_default_context(cafile=self.ca_file)
            response = httpx.post(self.url, data=form, auth=login, verify=trusted, timeout=ANSWER_SECONDS)
        except OSError as error:
            raise OutvoteError(f"cannot load kafka_oauth_ca_file, {self.ca_file}: {error.strerror}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise OutvoteError(f"no token from kafka_oauth_token_url: {error or type(error).__name__}") from None
        try:
            answer = msgspec.json.decode(response.content, type=_Answer, strict=False)
        except ValueError:
            answer = _Answer()
        if not (response.is_success and answer.access_token):
            cause = ascii(answer.error[:100]) if answer.error else response.reason_phrase
            remedy = "" if response.is_server_error else ". Check that URL, and the client's id, secret and scope"
            raise OutvoteError(
                f"no token from kafka_oauth_token_url: it answered {response.status_code} {cause}{remedy}"
            )
        return Token(answer.access_token, asked + (answer.expires_in or ASSUMED_SECONDS))


@dataclass(frozen=True)
class MskSigner:
    """Signs with the credentials that AWS's own tools would find."""

    region: str

    def fetch(self) -> Token:
        try:
            from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise OutvoteError("kafka_msk_region needs AWS's signer: pip install 'outvote[msk]'") from None
        try:
            value, expires = generate_auth_token(self.region)
        except AttributeError:  # how the signer fails when it has found none
            raise OutvoteError("no AWS credentials were found for kafka_msk_region") from None
        except (BotoCoreError, ClientError, ValueError) as error:
            raise OutvoteError(f"cannot sign a token for kafka_msk_region: {error}") from None
        return Token(value, expires / SECOND)


class Tokens(AbstractTokenProvider):
    """The current token, for all the clients of a process and in the form that each kind wants."""

    def __init__(self, issuer: ClientCredentials | MskSigner, extensions: Mapping[str, str]) -> None:
        self._issuer, self._extensions, self._lock = issuer, dict(extensions), threading.Lock()
        self._token, self._renew_at = Token("", 0), 0.0

    def current(self) -> Token:
        """Raises `OutvoteError` if no new token can be had and the last one has expired."""
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token = self._issuer.fetch()
                except OutvoteError as error:
                    if time.time() >= self._token.expires:
                        raise
                    log.warning("Going on with the last token for Kafka: %s", error)
                self._renew_at = time.time() + RENEW_AFTER * (self._token.expires - time.time())
            return self._token

    def for_librdkafka(self, _: str | None) -> tuple[str, float, str, dict[str, str]]:
        """The client calls this only from `poll` and `flush`."""
        return *self._for_login(), "outvote", self._extensions

    async def token(self) -> str:
        return (await asyncio.to_thread(self._for_login)).value

    def _for_login(self) -> Token:
        """Neither client tells of a failure here. Both try again later, aiokafka only after an error of its own."""
        try:
            return self.current()
        except OutvoteError as error:
            log.warning("Cannot log in to Kafka, and will try again: %s", error)
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


@cache
def shared_tokens(issuer: ClientCredentials | MskSigner, extensions: tuple[tuple[str, str], ...]) -> Tokens:
    return Tokens(issuer, dict(extensions))
