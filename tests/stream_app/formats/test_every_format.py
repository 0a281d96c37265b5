"""Checks that every format in the table must pass."""

import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.core.errors import OutvoteError
from detectors.core.points import Declared
from detectors.core.verdicts import Status
from detectors.engine import Engine
from stream_app.formats import FORMATS, Decoder, Limits, Reason
from stream_app.formats.common.memo import Memo
from stream_app.formats.table import load_format
from tests.stream_app.formats.writers import RECORD_TIME, START, WRITERS, Sample, decode

every_format = pytest.mark.parametrize("format", FORMATS)
SAMPLES = [
    Sample("cpu", "user", "web1", START, 12.5),
    Sample("cpu", "system", "web1", START, -0.25),
    Sample("mem", "free", "wéb2", START + 1_250, 3e20),
]
POINTS = [sample.point for sample in SAMPLES]
TROUBLE = [bytes([byte]) for byte in b'"\\{}[],:=; \n\0\xff-e'] + [b"null", b"NaN", b"1e999", b"9" * 400, b"\\ud800"]

words = st.text("abcXYZ019._-/é日{}[]\"'<", min_size=1, max_size=8).map("m{}".format)
samples = st.builds(
    Sample, words, words, words, st.integers(10**12, 4 * 10**12), st.floats(allow_nan=False, allow_infinity=False)
)


def mutations(message, count, seed):
    """Copies with bytes changed, dropped, repeated or added, and some that are pure noise."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        changed = bytearray(message if random.random() < 0.9 else random.bytes(random.integers(200)))
        for _ in range(random.integers(1, 4)):
            start = random.integers(len(changed) + 1)
            span = slice(start, start + random.choice([0, 1, 1, 2, 8, 1000]))
            changed[span] = [b"", random.bytes(1), changed[span] * 2, TROUBLE[random.integers(len(TROUBLE))]][
                random.integers(4)
            ]
        yield bytes(changed)


@every_format
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.lists(samples, min_size=1, max_size=3, unique_by=lambda each: each.field), max_size=3))
def test_what_is_written_is_read(format, messages):
    points, decoded = decode(format, *map(WRITERS[format], messages))
    assert points == [sample.point for message in messages for sample in message]
    assert decoded.message.tolist() == [number for number, message in enumerate(messages) for _ in message]
    assert not decoded.rejects and set(decoded.declared) <= {Declared.NOTHING, Declared.GAUGE}


@every_format
def test_tombstones_and_empty_messages_hold_nothing(format):
    points, decoded = decode(format, None, b"", WRITERS[format](SAMPLES[:1]), None)
    assert (points, decoded.message.tolist(), decoded.rejects) == (POINTS[:1], [2], [])


@pytest.mark.parametrize(("written", "format"), list(permutations(FORMATS, 2)))
def test_a_wrong_format_is_rejected_by_naming_the_setting(written, format):
    points, decoded = decode(format, WRITERS[written](SAMPLES), WRITERS[written](SAMPLES[:1]))
    assert points == []
    assert [(reject.message, reject.reason) for reject in decoded.rejects] == [(0, "format"), (1, "format")]
    assert all(f"as {format}:" in reject.detail and "`format`" in reject.detail for reject in decoded.rejects)


@every_format
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (Sample("x" * 2000, "y", "h", START, 1.0), Reason.NAME),
        (Sample("x", "y", "h" * 2000, START, 1.0), Reason.NAME),
        (Sample("x", "\x1b[2J", "h", START, 1.0), Reason.NAME),
        (Sample("x", "y", "h", 10**13, 1.0), Reason.TIMESTAMP),
    ],
)
def test_a_bad_point_costs_only_itself(format, bad, reason):
    points, decoded = decode(format, WRITERS[format]([*SAMPLES[:2], bad, SAMPLES[2]]), WRITERS[format]([bad]))
    assert points == POINTS
    assert [(each.message, each.reason, each.points) for each in decoded.rejects] == [(0, reason, 1), (1, reason, 1)]


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "otlp"])
def test_an_unreadable_value_costs_only_its_point(format):
    bad = Sample("x", "y", "h", START, 777.5)
    message = WRITERS[format]([*SAMPLES[:2], bad, SAMPLES[2]])
    spoiled = message.replace(b'"777.5"', b"777.5").replace(b"777.5", b"1e999" if format == "telegraf" else b"[]")
    points, decoded = decode(format, spoiled)
    assert points == POINTS
    assert [(reject.reason, reject.points) for reject in decoded.rejects] == [(Reason.POINT, 1)]


@every_format
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_missing(format, value):
    points, decoded = decode(format, WRITERS[format]([SAMPLES[0]._replace(value=value), SAMPLES[2]]))
    assert np.isnan(points[0][2]) and points[1:] == POINTS[2:] and not decoded.rejects


@every_format
def test_series_are_chosen_by_glob(format):
    points, decoded = decode(format, WRITERS[format](SAMPLES), include=["cpu_*"], exclude=['*_system{host="web?"}'])
    assert (points, decoded.filtered, decoded.rejects) == (POINTS[:1], 2, [])


@every_format
def test_a_message_past_the_size_limit_is_rejected(format):
    small, large = WRITERS[format](SAMPLES[:1]), WRITERS[format](SAMPLES)
    points, decoded = decode(format, large, small, limits=Limits(max_message_bytes=len(small)))
    [reject] = decoded.rejects
    assert (points, reject.message, reject.reason) == (POINTS[:1], 0, Reason.SIZE)
    assert "max_message_bytes" in reject.detail


@pytest.mark.parametrize("format", [name for name in FORMATS if load_format(name).json])
@pytest.mark.parametrize(
    ("extra", "too_deep"),
    [
        (b"[" * 98 + b"]" * 98, False),
        (b"[" * 100 + b"]" * 100, True),
        (b"[" * 10**5 + b"]" * 10**5, True),
        (b'"\\"' + b"[" * 500 + b'"', False),
        (b'["\\\\",' + b"[" * 500 + b"]" * 501, True),
    ],
    ids=["within", "past", "far past", "in a string", "after a string"],
)
def test_nesting_is_limited(format, extra, too_deep):
    points, decoded = decode(format, WRITERS[format](SAMPLES[:1]).replace(b"{", b'{"extra":' + extra + b",", 1))
    assert (points, [each.reason for each in decoded.rejects]) == (([], ["nesting"]) if too_deep else (POINTS[:1], []))


@every_format
def test_no_message_borrows_from_its_neighbour(format):
    message = WRITERS[format](SAMPLES[:1])
    for cut in range(1, len(message)):
        halves = message[:cut], message[cut:]
        assert decode(format, *halves)[0] == decode(format, halves[0])[0] + decode(format, halves[1])[0]


@every_format
def test_mutated_messages_affect_neither_other_messages_nor_other_series(format):
    write = WRITERS[format]
    good = [Sample("steady", "load", "db", START + step * 60_000, 10.0 + step % 3) for step in range(1500)]
    hostile = [*mutations(write(SAMPLES[:1]), 750, seed=1), *mutations(write(SAMPLES), 750, seed=2)]
    mixed = [message for sample, other in zip(good, hostile, strict=True) for message in (write([sample]), other)]

    points, decoded = decode(format, *mixed)

    sources = decoded.message.tolist()
    assert [point for point, at in zip(points, sources, strict=True) if at % 2 == 0] == [each.point for each in good]
    alone = [point for message in hostile for point in decode(format, message)[0]]
    assert repr([point for point, at in zip(points, sources, strict=True) if at % 2]) == repr(alone)
    assert len(decoded.rejects) > 300 and all(reject.detail.isprintable() for reject in decoded.rejects)
    assert not np.isinf(decoded.values).any()
    assert all(name.encode() and "\n" not in name for name, _, _ in points)


@every_format
def test_a_series_recovers_from_mutations_of_its_own_points(format):
    write, random = WRITERS[format], np.random.default_rng(3)
    own = [Sample("cpu", "user", "web1", START + step * 60_000, round(random.normal(50, 1), 2)) for step in range(1500)]
    own[-1] = own[-1]._replace(value=500.0)
    messages = [write([sample]) for sample in own]
    messages[200:600] = [next(mutations(message, 1, seed)) for seed, message in enumerate(messages[200:600])]
    points, decoded = decode(format, *messages)

    engine = Engine()
    verdicts = engine.process(engine.rows([name for name, _, _ in points]), decoded.times, decoded.values)

    assert np.isfinite(verdicts.score).all()
    assert (verdicts.status[-500:] == Status.SCORED).all()
    assert np.abs(verdicts.expected[-100:] - 50).max() < 5
    assert verdicts.anomaly[-1]


@pytest.mark.parametrize("format", ["influx", "telegraf", "collectd", "otlp"])
def test_a_huge_name_is_not_copied_for_each_point_that_shares_it(format):
    fields = ["same"] * 2000 if format == "otlp" else [f"f{number}" for number in range(2000)]
    message = WRITERS[format]([Sample("x" * 50_000, field, "h", START, 1.0) for field in fields])
    points, decoded = decode(format, message)
    assert (points, [(each.reason, each.points) for each in decoded.rejects]) == ([], [(Reason.NAME, 1)])


@every_format
@pytest.mark.parametrize("piece", [b'a b="x\n', b'="', b"\\", b'"', b'NaN"\\', b"a ", b"a,", b";", b"x\n"])
def test_repetitive_garbage_gives_at_most_a_reject_per_reason(format, piece):
    """Long enough that a parser which backtracks would not finish."""
    _, decoded = decode(format, piece * (60_000 // len(piece)) if b"\n" in piece else piece * 300_000)
    assert len({reject.reason for reject in decoded.rejects}) == len(decoded.rejects) >= 1


def test_names_are_forgotten_between_fetches_once_there_are_too_many():
    decoder = Decoder(limits=Limits(max_names=10))
    for fetch in range(20):
        batch = [Sample("a", f"{fetch}.{number}", "h", START, 1.0) for number in range(4)]
        decoded = decoder.decode([WRITERS["outvote"](batch)], np.array([RECORD_TIME]))
        assert [decoder.names[number] for number in decoded.series] == [sample.point[0] for sample in batch]
        assert (decoder.epoch, len(decoder.names)) == (fetch // 3, 4 + fetch % 3 * 4)


def test_a_flood_of_names_in_one_fetch_is_cut_off():
    flood = [Sample("a", str(number), "h", START, 1.0) for number in range(25)]
    points, decoded = decode("outvote", WRITERS["outvote"](flood), limits=Limits(max_names=10))
    assert (len(points), [(each.reason, each.points) for each in decoded.rejects]) == (10, [(Reason.NAME, 15)])


def test_a_memo_stays_within_its_bytes():
    memo = Memo(str.upper, budget=100_000)
    tracemalloc.start()
    assert all(memo[f"{number:x>5000}"] == f"{number:X>5000}" for number in range(500))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200_000


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(OutvoteError, match=r"unknown format 'statsd'.*influx"):
        Decoder("statsd")
