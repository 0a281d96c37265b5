"""Remote write 1.0 and 2.0: from a request's body to columns of samples. The numbers are those of its schemas."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial

import cramjam
import numpy as np

from detectors.core.points import Flags, Rows, Times, Values
from stream_app.receive.errors import Malformed, TooLarge
from stream_app.receive.protobuf import END_OF_STRING, Integers, Messages, Spans, grouped_strings

MAX_SAMPLES = 100_000  # in a request; fifty times Prometheus' default, and ten times vmagent's
STALE_MARKER = 0x7FF0000000000002  # the bits of a NaN that no measurement has
_GAUGE_HINT = 3  # a native histogram's counts may fall


Labels = Callable[[], list[bytes]]
"""Gives each series' labels, for `parse_labels`. Only a new series needs them. It may raise `Malformed`."""


class FamilyType(IntEnum):
    UNKNOWN = 0
    COUNTER = 1
    GAUGE = 2
    HISTOGRAM = 3
    GAUGE_HISTOGRAM = 4
    SUMMARY = 5
    INFO = 6
    STATE_SET = 7


@dataclass(frozen=True)
class Samples:
    """A native histogram is here as two samples, its count and its sum."""

    keys: list[bytes]  # of each series; the same labels give the same key in every request
    labels: Labels
    types: Integers  # of each series' family, where the series itself tells it
    series: Rows
    times: Times
    values: Values
    floats: int  # how many of the samples come first and were sent as such

    @property
    def stale(self) -> Flags:
        return self.values.view(np.int64) == STALE_MARKER


@dataclass(frozen=True)
class WriteRequest:
    samples: Samples
    exemplars: int
    families: list[tuple[bytes, int]] = field(default_factory=list)  # 1.0 tells types apart from the series


def read_request(compressed: bytes, message: str, max_bytes: int) -> WriteRequest:
    """`message` is one of `READERS`. Raises `Malformed` or `TooLarge`, and nothing else."""
    try:
        _check_size(cramjam.snappy.decompress_raw_len(compressed), max_bytes)
        body = np.frombuffer(cramjam.snappy.decompress_raw(compressed), np.uint8)  # type: ignore[call-overload]
    except cramjam.DecompressionError:
        raise Malformed("the body is not in Snappy's block format") from None
    return READERS[message](Messages.one(body), max_bytes)


def parse_labels(text: bytes) -> tuple[str, dict[str, str]]:
    """The metric's name and the other labels. Raises `ValueError` for a set that the protocol forbids."""
    try:
        *strings, suffix = map(bytes.decode, text.split(bytes([END_OF_STRING])))
    except UnicodeDecodeError:
        raise ValueError("a label is not UTF-8") from None
    labels = dict(zip(strings[::2], strings[1::2], strict=True))
    if 2 * len(labels) < len(strings) or "" in labels:
        raise ValueError("a label's name is empty or repeated")
    if not (metric := labels.pop("__name__", "")):
        raise ValueError("a series has no __name__")
    return metric + suffix, labels


def _read_v1(request: Messages, max_bytes: int) -> WriteRequest:
    series, metadata = _repeated(request, 1), _repeated(request, 3)
    up_to_last_label = Spans(series.spans.starts, series.string(1).stops)
    keys, types = up_to_last_label.of(request.body), np.zeros(len(series), np.int64)
    samples = _samples(keys, partial(_labels_v1, series), types, series.messages(2), series.messages(4))
    names = metadata.string(2).of(request.body)
    return WriteRequest(samples, series.count(3), list(zip(names, metadata.integer(1).tolist(), strict=True)))


def _labels_v1(series: Messages) -> list[bytes]:
    pairs = series.messages(1)
    strings = Spans(*(np.column_stack(each).ravel() for each in zip(pairs.string(1), pairs.string(2), strict=True)))
    return grouped_strings(series.body, strings, pairs.owners.repeat(2), len(series))


def _read_v2(request: Messages, max_bytes: int) -> WriteRequest:
    symbols, series = request.strings(4), _repeated(request, 5)
    references, owners = series.integers(1)
    if (np.bincount(owners) % 2).any() or ((references < 0) | (references >= len(symbols.starts))).any():
        raise Malformed("a series' labels are not pairs of the request's symbols")
    strings = symbols.take(references)
    _check_size(strings.size(), max_bytes)
    metadata, types = series.messages(5), np.zeros(len(series), np.int64)
    types[metadata.owners] = metadata.integer(1)
    types[(types < 0) | (types > max(FamilyType))] = FamilyType.UNKNOWN
    labels = grouped_strings(request.body, strings, owners, len(series))
    samples = _samples(labels, labels.copy, types, series.messages(2), series.messages(3))
    return WriteRequest(samples, series.count(4))


def _samples(keys: list[bytes], labels: Labels, types: Integers, floats: Messages, histograms: Messages) -> Samples:
    _check_count(len(floats) + len(histograms))
    plain = Samples(keys, labels, types, floats.owners, floats.integer(2), floats.double(1), len(floats))
    return _with_histograms(plain, histograms) if len(histograms) else plain


def _with_histograms(plain: Samples, histograms: Messages) -> Samples:
    """As the series `_count` and `_sum`. Buckets are left out, as in the other formats."""
    owners, first, series = np.unique(histograms.owners, return_index=True, return_inverse=True)
    types = np.where(histograms.integer(14)[first] == _GAUGE_HINT, FamilyType.GAUGE_HISTOGRAM, FamilyType.HISTOGRAM)
    times, sums = histograms.integer(15), histograms.double(3)
    with np.errstate(invalid="ignore"):
        counts = histograms.integer(1).view(np.uint64) + histograms.double(2)  # it has one of the two
    counts = np.where(sums.view(np.int64) == STALE_MARKER, sums, counts)
    series += len(plain.keys)

    def with_totals(texts: list[bytes]) -> list[bytes]:
        return texts + [texts[owner] + suffix for suffix in (b"_count", b"_sum") for owner in owners.tolist()]

    return Samples(
        with_totals(plain.keys),
        lambda: with_totals(plain.labels()),
        np.concatenate([plain.types, types, types]),
        np.concatenate([plain.series, series, series + len(owners)]),
        np.concatenate([plain.times, times, times]),
        np.concatenate([plain.values, counts, sums]),
        plain.floats,
    )


def _repeated(request: Messages, number: int) -> Messages:
    _check_count(request.count(number))
    return request.messages(number)


def _check_count(count: int) -> None:
    if count > MAX_SAMPLES:
        raise TooLarge(f"the request has more than {MAX_SAMPLES:,} series or samples: lower max_samples_per_send")


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"the request unpacks to {size:,} bytes, more than receive_max_bytes, {max_bytes:,}")


V1, V2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
READERS: dict[str, Callable[[Messages, int], WriteRequest]] = {V1: _read_v1, V2: _read_v2}
"""By the `proto` parameter of the content type."""
