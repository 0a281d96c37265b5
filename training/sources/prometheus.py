"""History from Prometheus' HTTP API: raw samples for a selector, and a range query for any other PromQL."""

import logging
import re
import ssl
import time

import httpx
import msgspec

from detectors.core.durations import HOUR, MINUTE, SECOND, WEEK
from detectors.core.errors import OutvoteError
from detectors.core.events import rfc3339
from detectors.core.points import Points
from training.sources.merging import merge
from training.sources.prometheus_access import PrometheusAccess
from training.sources.prometheus_answers import Answer, Stream, points_of

MOST_STEPS = 11_000  # per range query; Prometheus refuses more
SAMPLES_WANTED = 500_000  # per answer: far below the server's limit of 50 million, and some 100 MB here while parsed
FIRST_WINDOW = HOUR  # asked for before anything is known of how dense the samples are
LONGEST_WINDOW = 4 * WEEK  # so that an empty stretch does not end in one enormous answer
GROWTH = 4  # of the window, from one request to the next
PAUSES = (0.5, 1, 2, 4, 8)  # seconds before each new attempt: enough to ride out a restart
TIMEOUT = httpx.Timeout(130, connect=10)  # seconds; Prometheus gives up on a query after 120

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
_SELECTOR = re.compile(rf"""\s*(?:[a-zA-Z_:][\w:]*)?\s*(?:\{{(?:{_QUOTED}|[^}}"'`])*\}})?\s*""")
_TOO_LARGE = re.compile(r"too many samples|timed out|exceed", re.IGNORECASE)
# Thanos and VictoriaMetrics answer with what their reachable stores hold, unless told not to. Others ignore these.
_WHOLE = {"partial_response": "false", "deny_partial_response": "1"}
_STORE_FAILED = re.compile(r"rpc error: code = (Unavailable|Aborted)")
log = logging.getLogger(__name__)


class _TooLarge(OutvoteError):
    pass


class Prometheus:
    def __init__(self, url: str, access: PrometheusAccess) -> None:
        try:
            given = httpx.URL(url)
            trusted = ssl.create_default_context(cafile=access.prometheus_ca_file)
        except httpx.InvalidURL:
            raise OutvoteError("the Prometheus URL is not valid: write http://host:9090") from None
        except OSError as error:
            raise OutvoteError(f"cannot load prometheus_ca_file: {error.strerror}") from None
        self._url = given.copy_with(userinfo=b"", query=None, fragment=None)  # as messages and logs may show it
        user = given.username or access.prometheus_username
        password = given.password or (access.prometheus_password and access.prometheus_password.get_secret_value())
        token = access.prometheus_token and f"Bearer {access.prometheus_token.get_secret_value().strip()}"
        headers = {"Authorization": token, "X-Scope-OrgID": access.prometheus_tenant}
        if not all(text.isascii() and text.isprintable() for text in headers.values() if text):
            raise OutvoteError("prometheus_token and prometheus_tenant may hold only printable ASCII")
        self._client = httpx.Client(
            base_url=self._url,
            auth=(user, password or "") if user else None,
            headers={name: text for name, text in headers.items() if text},
            verify=trusted,
            timeout=TIMEOUT,
        )
        self._has_answered = False

    def __str__(self) -> str:
        return f"Prometheus at {self._url}"

    def close(self) -> None:
        self._client.close()

    def read(self, query: str, start: int, end: int, step: int = MINUTE, name: str | None = None) -> Points:
        """The points from `start` up to `end`. A result with no metric name gets `name`, or else the query."""
        raw = bool(_SELECTOR.fullmatch(query))
        # Whole multiples of the step, so that every run sees the same points whenever it starts.
        step = 1 if raw else step
        first, last = -(-start // step), (end - 1) // step
        longest = LONGEST_WINDOW if raw else MOST_STEPS
        window, parts = min(max(FIRST_WINDOW // step, 1), longest), []
        # Newest first, as old stretches may lie past the retention and say nothing of the density.
        while last >= first:
            window = min(window, last - first + 1)
            since, until = (last - window + 1) * step, last * step
            try:
                streams = self._raw(query, since, until) if raw else self._range(query, since, until, step)
            except _TooLarge:
                if window * step <= max(step, SECOND):
                    raise
                window = longest = window // 2
                continue
            points = points_of(streams, name or query.strip())
            # Before version 3, a range also held the sample at its very start, which belongs to the next window.
            parts.append(points[points.times >= since])
            last -= window
            window = max(1, min(longest, GROWTH * window, window * SAMPLES_WANTED // (len(parts[-1]) + 1)))
        if not any(map(len, parts)):
            raise OutvoteError(f"{self} has no samples of {query} from {rfc3339(start)} to {rfc3339(end)}")
        return merge(parts[::-1])

    def _raw(self, selector: str, since: int, until: int) -> list[Stream]:
        return self._ask("query", query=f"{selector}[{until - since + 1}ms]", time=rfc3339(until))

    def _range(self, query: str, since: int, until: int, step: int) -> list[Stream]:
        return self._ask("query_range", query=query, start=rfc3339(since), end=rfc3339(until), step=f"{step}ms")

    def _ask(self, endpoint: str, **form: str) -> list[Stream]:
        for pause in PAUSES:
            try:
                return self._attempt(endpoint, form)
            except ConnectionError as error:
                log.warning("%s: %s. Trying again in %s s", self, error, pause)
                time.sleep(pause)
        try:
            return self._attempt(endpoint, form)
        except ConnectionError as error:
            raise OutvoteError(f"{self}: {error}, {len(PAUSES) + 1} times in a row") from None

    def _attempt(self, endpoint: str, form: dict[str, str]) -> list[Stream]:
        """Raises ConnectionError for a transient failure."""
        try:
            response = self._client.post(f"api/v1/{endpoint}", data=form | _WHOLE)
        except httpx.RequestError as error:
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not self._has_answered:
                raise OutvoteError(f"{self}: cannot connect ({error}). Check the address") from None
            raise ConnectionError(str(error) or type(error).__name__) from None
        self._has_answered = True
        status = f"it answered {response.status_code} {response.reason_phrase}"
        if response.status_code in (401, 403):
            raise OutvoteError(
                f"{self}: {status}. Set prometheus_token, or prometheus_username and prometheus_password"
            )
        try:
            answer = msgspec.json.decode(response.content, type=Answer)
        except msgspec.DecodeError:
            answer = Answer("unreadable")
        if _TOO_LARGE.search(answer.error) and response.status_code != 429:
            raise _TooLarge(f"{self}: {answer.error}. Select fewer series")
        if response.status_code == 429 or response.is_server_error or _STORE_FAILED.search(answer.error):
            raise ConnectionError(f"{status} ({answer.error})" if answer.error else status)
        if answer.error:
            raise OutvoteError(f"{self} refused the query: {answer.error}")
        if answer.data is None:
            raise OutvoteError(f"{self}: {status}, but not as Prometheus does. Give the address without /api/v1")
        if answer.gap:
            raise ConnectionError(f"it gave a partial answer ({answer.gap})")
        for warning in answer.all_warnings:
            log.warning("%s warns: %s", self, warning)
        return answer.data.result or []
