"""The page on events and its schema describe what is published."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import msgspec

from detectors.core.events import Event
from detectors.problems.events import ProblemEvent

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", (DOCS / "events.md").read_text(), re.DOTALL))


def test_the_schema_is_that_of_the_event():
    assert json.loads((DOCS / "event.schema.json").read_text()) == msgspec.json.schema(Event)


def test_the_page_on_problems_has_their_schema_and_a_whole_event():
    assert json.loads((DOCS / "problem.schema.json").read_text()) == msgspec.json.schema(ProblemEvent)
    (example,) = re.findall(r"```json\n(.*?)```", (DOCS / "problems.md").read_text(), re.DOTALL)
    assert msgspec.to_builtins(msgspec.json.decode(example, type=ProblemEvent)) == json.loads(example)


def test_the_example_is_a_whole_event():
    event = msgspec.json.decode(EXAMPLES["json"], type=Event)
    assert msgspec.to_builtins(event) == json.loads(EXAMPLES["json"])


def test_the_consumer_pages_once_for_an_event_that_comes_twice():
    program = {"__name__": "example"}
    exec(EXAMPLES["python"], program)
    opened = EXAMPLES["json"]
    resolved = opened.replace("opened", "resolved").replace("4d47", "0000")
    records = [SimpleNamespace(value=value) for value in (opened, opened, resolved)]
    assert list(program["pages"](records)) == ["web1.cpu: spike at 2026-01-18T08:40:00Z"]
