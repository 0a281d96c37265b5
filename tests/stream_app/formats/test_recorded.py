"""What Telegraf 1.37.2 and the OpenTelemetry Collector 0.165.0 wrote to Kafka, in `recorded/PRODUCER.FORMAT`."""

from pathlib import Path

import pytest

from detectors.core.points import Declared
from tests.stream_app.formats.writers import START, decode

RECORDED = Path(__file__).parent / "recorded"


def read(producer, format):
    """Each series' value, and which series are counters."""
    points, decoded = decode(format, (RECORDED / f"{producer}.{format}").read_bytes())
    assert not decoded.rejects and set(decoded.times) == {START}
    counters = {name for (name, _, _), kind in zip(points, decoded.declared, strict=True) if kind == Declared.COUNTER}
    return {name: value for name, _, value in points}, counters


@pytest.mark.parametrize(
    ("format", "joint", "path"),
    [("influx", "_", "/my data"), ("telegraf", "_", "/my data"), ("graphite", ".", "-my_data")],
)
def test_telegraf(format, joint, path):
    expected = {
        f'cpu{joint}usage_user{{host="web1"}}': 12.5,
        f'cpu{joint}procs{{host="web1"}}': 42,
        f'cpu{joint}up{{host="web1"}}': 1,
        f'disk{joint}free{{host="web1",path="{path}"}}': 7,
    }
    assert read("telegraf", format) == (expected, set())


@pytest.mark.parametrize("format", ["otlp", "otlp_json"])
def test_the_collector_which_leaves_out_zeros(format):
    source = 'service.name="api"'
    counters = {f"calls{{{source}}}": 42, f"pause_count{{{source}}}": 0, f"pause_sum{{{source}}}": 0}
    gauges = {
        f'depth{{{source},shard="3"}}': 0,
        f"took_count{{{source}}}": 4,
        f"took_sum{{{source}}}": 2,
        f"took_mean{{{source}}}": 0.5,
        f'pause{{quantile="0",{source}}}': 0,
        f'pause{{quantile="0.99",{source}}}': 7,
    }
    assert read("collector", format) == (counters | gauges, set(counters))
