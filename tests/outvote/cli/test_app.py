import subprocess
import sys

import pytest
from typer.testing import CliRunner

from outvote.cli.app import app

HEAVY = {"aiokafka", "confluent_kafka", "faust", "numba", "pandas", "pydantic", "redis", "scipy", "sklearn", "torch"}


def test_help_imports_nothing_heavy():
    script = "import sys, outvote.cli.app; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert HEAVY & set(imported.split()) == set()


@pytest.mark.parametrize("command", ["demo", "local", "train", "serve", "receive", "send", "watch", "detect", "models"])
def test_each_command_explains_itself(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert result.exit_code == 0
    assert "Usage" in result.output
