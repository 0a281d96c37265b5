"""Reaching Redis, at an address or through Sentinel, and saying what is wrong with it."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool

from detectors.core.errors import OutvoteError

CONNECT_SECONDS = 5  # short enough for a person who mistyped the address
ANSWER_SECONDS = 10  # a Redis that is silent for longer counts as down. Ingest may wait this long for a lost primary
SENTINEL_SECONDS = 2  # for each Sentinel, before the next is asked
SENTINEL_PORT = 26379

_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<login>[^/?#]*@)?(?P<hosts>[^/?#@]+)"
    r"/(?P<service>[\w.:-]+)(?P<rest>(/\d*)?(\?.*)?)"
)
_CLUSTER = (
    "is part of a Redis Cluster, which Outvote cannot use. Use a single primary, with Sentinel if it has replicas"
)
log = logging.getLogger(__name__)


def connect(url: str) -> redis.Redis:
    """A client of a Redis that has just answered, and that will keep what it is given."""
    # Only what a replica refused is repeated, on a new connection: any other command may have run already.
    options = {
        "socket_connect_timeout": CONNECT_SECONDS,
        "socket_timeout": ANSWER_SECONDS,
        "retry": Retry(NoBackoff(), 1, (redis.ReadOnlyError,)),
    }
    try:
        found = _SENTINEL_URL.fullmatch(url)
        client = _through_sentinel(found, options) if found else redis.Redis.from_url(url, **options)
        with explained(client):
            _require_suitable(client)
    except (ValueError, TypeError):
        # The text is not repeated, as it could hold a password.
        raise OutvoteError(
            "the Redis URL is not valid: write redis://[user:password@]host:port/database or "
            "redis+sentinel://[user:password@]host:port,host:port/service/database, and percent-encode the password"
        ) from None
    return client


@contextmanager
def explained(client: redis.Redis) -> Iterator[None]:
    """Turn the client's errors into one line with the address and the remedy."""
    try:
        yield
    except redis.RedisError as error:
        raise OutvoteError(explain(client, error)) from None


def explain(client: redis.Redis, error: redis.RedisError) -> str:
    server = _server(client)
    match error:
        case MasterNotFoundError() if "AuthenticationError" in str(error):
            return f"{server}: Sentinel refused the login. Check sentinel_username and sentinel_password in the URL"
        case MasterNotFoundError():
            return f"{server}: no Sentinel names a working primary. Check their addresses and the service's name"
        case redis.AuthenticationError():
            return f"{server} refused the login. Check the user and password in its URL"
        case redis.ConnectionError() | redis.TimeoutError():
            return f"{server}: cannot connect. Start one with `outvote local`, or set --redis or OUTVOTE_REDIS"
        case redis.ReadOnlyError():
            return f"{server} is a read-only replica. Give the primary's address, or a redis+sentinel:// URL"
        case redis.OutOfMemoryError():
            return f"{server} is full. Raise its maxmemory, or free some with `outvote models delete`"
    if isinstance(error, AskError | ClusterCrossSlotError | ClusterDownError) or "in cluster mode" in str(error):
        return f"{server} {_CLUSTER}"
    return f"{server} answered: {error}"


def _through_sentinel(url: re.Match[str], options: dict[str, Any]) -> redis.Redis:
    """The login and the database are the primary's. TLS and its options apply to the Sentinels too."""
    hosts = [parse_url(f"redis://{host}") for host in url["hosts"].split(",")]
    if not all("host" in each for each in hosts):
        raise ValueError("a Sentinel has no host")
    primary = options | parse_url(f"redis://{url['login'] or ''}{url['rest']}") | {"ssl": url["scheme"] == "rediss"}
    sentinels = {name: value for name, value in primary.items() if name.startswith("ssl")} | {
        "username": primary.pop("sentinel_username", None),
        "password": primary.pop("sentinel_password", None),
        "socket_connect_timeout": SENTINEL_SECONDS,
        "socket_timeout": SENTINEL_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    addresses = [(each["host"], each.get("port", SENTINEL_PORT)) for each in hosts]
    return Sentinel(addresses, sentinel_kwargs=sentinels).master_for(url["service"], **primary)


def _require_suitable(client: redis.Redis) -> None:
    """Asks INFO, as managed servers forbid CONFIG."""
    client.ping()
    try:
        info: Any = client.info()
    except redis.ResponseError:
        log.warning("%s forbids INFO, so see for yourself that its maxmemory-policy is noeviction", _server(client))
        return
    if info.get("cluster_enabled"):
        raise OutvoteError(f"{_server(client)} {_CLUSTER}")
    if "sentinel_masters" in info:
        raise OutvoteError(f"{_server(client)} is a Sentinel: write redis+sentinel://host:port/service")
    # The volatile policies evict only keys that expire. Ours are drafts, whose loss is noticed and mended.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise OutvoteError(
            f"{_server(client)} has maxmemory-policy {policy}, which would evict models and checkpoints. "
            "Set it to noeviction, or use a Redis that is not a cache"
        )


def _server(client: redis.Redis) -> str:
    pool = client.connection_pool
    if isinstance(pool, SentinelConnectionPool):
        sentinels = sorted(map(_address, pool.sentinel_manager.sentinels))
        return f"Redis {pool.service_name!r} behind Sentinel at {', '.join(sentinels)}"
    return f"Redis at {_address(client)}"


def _address(client: redis.Redis) -> str:
    options = client.connection_pool.connection_kwargs
    return options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
