import signal
import subprocess
import sys
import time

import psutil
import pytest

from outvote.local import Process, process
from tests.support.shell import survivors

PARENT = """
import pathlib, time
from outvote.local import Process
child = Process(["sh", "-c", "sleep 600 & echo started; wait"], pathlib.Path("log").absolute())
while "started" not in child.output():
    time.sleep(0.01)
print("started", flush=True)
time.sleep(600)
"""


def test_children_and_grandchildren_die_with_a_killed_parent(tmp_path):
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(family) == 3
    assert survivors(family) == []


def test_a_process_that_ignores_the_signal_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "STOP_TIMEOUT", 0.1)
    stubborn = Process(["sh", "-c", "trap '' TERM; echo deaf; sleep 600"], tmp_path / "log")
    while not stubborn.output():
        time.sleep(0.01)
    assert stubborn.stop() == -signal.SIGKILL
    assert stubborn.stop() == -signal.SIGKILL


def test_output_is_that_of_this_run_alone(tmp_path):
    for word in ("first", "second"):
        with Process(["echo", word], tmp_path / "log") as echo:
            echo.child.wait()
    assert echo.output() == "second\n"


def test_a_missing_program_leaves_no_guard_behind(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(FileNotFoundError):
        Process([tmp_path / "absent"], tmp_path / "log")
    assert set(psutil.Process().children()) <= before
