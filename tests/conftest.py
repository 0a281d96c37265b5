"""Real servers that the whole run shares. Tests keep apart by deployment name and topic names."""

import os
import signal
import socket
from contextlib import ExitStack
from functools import partial

import pytest

from outvote.local import LOOPBACK, Kafka, Redis
from tests.support.deployment import Deployment
from tests.support.pipeline import Pipeline

# The developer's own settings must not steer the tests towards real servers.
for variable in [name for name in os.environ if name.upper().startswith("OUTVOTE_")]:
    del os.environ[variable]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make quick` leaves these out. A test that starts a server of its own is marked in its file."""
    for item in items:
        if {"kafka", "redis_url"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.servers)


def pytest_make_parametrize_id(val, argname):
    """The suite's processes must name the tests alike, and compressed bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker's address. Set TEST_KAFKA to that of `outvote local` to spare its start while developing."""
    if "TEST_KAFKA" in os.environ:
        yield os.environ["TEST_KAFKA"]
        return
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.address
        broker.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def dead_address():
    """An address that refuses connections, and that stays ours for the whole run."""
    with socket.socket() as bound:
        bound.bind((LOOPBACK, 0))
        yield f"{LOOPBACK}:{bound.getsockname()[1]}"


@pytest.fixture
def deploy(tmp_path, kafka, redis_url):
    """Makes deployments with the given settings, and ends their workers."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Deployment(tmp_path, kafka, redis_url, **settings))


@pytest.fixture
def pipeline(redis_url, monkeypatch):
    """Makes a pipeline with the given settings."""
    return partial(Pipeline, redis_url, monkeypatch)
