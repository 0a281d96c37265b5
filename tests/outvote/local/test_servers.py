import re
import signal
import subprocess
from functools import partial

import psutil
import pytest
import redis

from detectors.core.errors import OutvoteError
from outvote.local import LOOPBACK, Redis
from stream_app.access.connection import KafkaConnection
from tests.support.deployment import wait_for
from tests.support.shell import OUTVOTE, environment, only_error, run_outvote, survivors

pytestmark = pytest.mark.servers


def test_redis_keeps_its_data_through_a_crash(tmp_path):
    with Redis(tmp_path) as server:
        redis.Redis.from_url(server.url).set("key", "kept")
        server.stop(signal.SIGKILL)
        server.start()
        assert redis.Redis.from_url(server.url).get("key") == b"kept"


def test_a_server_that_cannot_start_says_why(tmp_path):
    with pytest.raises(OutvoteError, match="argument must be a memory value"):
        Redis(tmp_path, options=["--maxmemory", "plenty"]).start()


def test_a_taken_port_is_named(tmp_path, redis_url):
    port = re.search(r":(\d+)/", redis_url)[1]
    error = only_error(run_outvote("local", "--redis-port", port, "--kafka-port", 0, cwd=tmp_path))
    assert f"{LOOPBACK}:{port} is in use" in error


def test_local_listens_on_loopback_only_keeps_its_directory_and_leaves_no_process(tmp_path):
    command = [*OUTVOTE, "local", "--kafka-port", "0", "--redis-port", "0", "--dir", tmp_path / "with space"]
    # The second run asks for five partitions, and finds the first run's topic.
    for partitions, how, status in ((3, signal.SIGTERM, 0), (5, signal.SIGKILL, -signal.SIGKILL)):
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as local:
            try:
                ready = re.fullmatch(r"ready OUTVOTE_KAFKA=(\S+) OUTVOTE_REDIS=(\S+)\n", local.stdout.readline())
                assert KafkaConnection(kafka=ready[1]).ensure_topic("kept", partitions) == 3
                assert redis.Redis.from_url(ready[2]).ping()
                family = psutil.Process(local.pid).children(recursive=True)
                sockets = [socket for member in family for socket in member.net_connections()]
                assert {socket.laddr.ip for socket in sockets} == {LOOPBACK}
            finally:
                local.send_signal(how)
        assert local.returncode == status
        assert survivors(family) == []


def test_a_hangup_stops_local_in_good_order_and_it_says_so(tmp_path):
    command, variables = [*OUTVOTE, "local", "--kafka-port", "0", "--redis-port", "0"], {"TMPDIR": str(tmp_path)}
    # As in a terminal, even if the tests run under nohup.
    heeded = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    options = {"env": environment() | variables, "stderr": subprocess.PIPE, "text": True, "preexec_fn": heeded}
    with subprocess.Popen(command, **options) as local:
        try:
            wait_for(lambda: list(tmp_path.glob("outvote-local-*/kafka")), "Redis to be up")
            family = psutil.Process(local.pid).children(recursive=True)
        finally:
            local.send_signal(signal.SIGHUP)
        assert "Stopping on SIGHUP." in local.stderr.read().splitlines()
    assert local.returncode == 0
    assert family and not survivors(family)
    assert not list(tmp_path.glob("outvote-local-*"))


def test_a_folder_that_cannot_be_made_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    result = run_outvote("local", "--dir", "file/servers", "--redis-port", 0, "--kafka-port", 0, cwd=tmp_path)
    assert "cannot make the folder" in only_error(result)
