from contextlib import ExitStack
from functools import partial

import pytest

from tests.support.deployment import Deployment
from tests.support.pipeline import Pipeline


@pytest.fixture
def deploy(tmp_path, kafka, redis_url):
    """Makes deployments with the given settings, and ends their workers."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Deployment(tmp_path, kafka, redis_url, **settings))


@pytest.fixture
def pipeline(redis_url, monkeypatch):
    """Makes a pipeline with the given settings."""
    return partial(Pipeline, redis_url, monkeypatch)
