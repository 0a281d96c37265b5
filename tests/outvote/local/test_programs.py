import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from outvote.local import cache
from outvote.local.programs import JAVA, MAVEN, REDIS, Program
from tests.support.prometheus import PROMETHEUS


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    root = tmp_path / "cache"
    root.mkdir()
    monkeypatch.setattr(cache, "cache_root", lambda: root)


def test_concurrent_first_uses_fetch_once_and_all_see_the_whole():
    fills = []

    def fill(directory):
        fills.append(directory)
        time.sleep(0.1)
        (directory / "program").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (cache.cached("thing", fill) / "program").read_text(), range(4)))
    assert seen == ["whole"] * 4
    assert len(fills) == 1


def test_an_interrupted_fetch_is_begun_afresh():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("thing", interrupted)
    directory = cache.cached("thing", lambda directory: (directory / "whole").touch())
    assert (directory / "whole").exists()
    assert not (directory / "half").exists()


@pytest.mark.parametrize(
    ("program", "script", "fit"),
    [
        (JAVA, "echo 'openjdk 17.0.15 2025-04-15'", True),
        (JAVA, "echo 'openjdk 21 2023-09-19'", True),
        (JAVA, "echo 'openjdk 11.0.22 2024-01-16'", False),
        (JAVA, "echo 'Unrecognized option: --version' >&2; exit 1", False),
        (MAVEN, r"printf '\033[1mApache Maven 3.8.7\033[m'", True),
        (REDIS, "echo 'Redis server v=7.0.15 sha=00000000:0 bits=64'", True),
        (REDIS, "echo 'Redis server v=5.0.7 sha=00000000:0 bits=64'", False),
        (PROMETHEUS, "echo 'prometheus, version 3.5.0 (branch: HEAD)'", True),
    ],
)
def test_a_program_on_path_is_used_only_if_it_is_fit(program, script, fit, tmp_path, monkeypatch):
    on_path = tmp_path / program.command
    on_path.write_text(f"#!/bin/sh\n{script}\n")
    on_path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(Program, "_install", lambda self, prefix: None)
    fetched = tmp_path / "cache" / program.package / "bin" / program.command
    assert program.find() == (on_path if fit else fetched)
