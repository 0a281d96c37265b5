"""From the messages of a whole fetch to columns of points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Declarations, Rows, Times, Values
from stream_app.formats.common.base import (
    MALFORMED,
    STALE,
    FastPath,
    Limits,
    PointBuffer,
    Reason,
    Reject,
    Timestamp,
    TooManyErrors,
)
from stream_app.formats.common.catalogue import FILTERED, Catalogue
from stream_app.formats.common.documents import MAX_NESTING, too_deep
from stream_app.formats.common.timestamps import ACCEPTED_FORMS, milliseconds
from stream_app.formats.table import load_format

CHUNK = 2000  # messages whose objects stay in the processor's cache while they are turned into columns

Indexes = NDArray[np.intp]


@dataclass(frozen=True)
class Decoded:
    """Points in the order of their messages. A value that is missing or not finite is NaN."""

    series: Rows  # indexes the decoder's `names`, until its `epoch` changes
    times: Times
    values: Values
    declared: Declarations
    message: Indexes
    rejects: list[Reject]
    filtered: int

    def __len__(self) -> int:
        return len(self.series)


class _Columns(NamedTuple):
    series: Rows
    timestamps: list[Timestamp]
    values: Values
    declared: Declarations
    message: Indexes


class Decoder:
    """Decodes one format. Keep it between fetches: it remembers the names that it has seen. No input makes it raise."""

    def __init__(
        self,
        format: str = "outvote",
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        limits: Limits | None = None,
    ) -> None:
        self.format = format
        self._format = load_format(format)
        self._limits = limits or Limits()
        self._catalogue = Catalogue(include, exclude, self._limits)

    @property
    def names(self) -> list[str]:
        """Only grows, until a call of `decode` starts a new list and a new `epoch`."""
        return self._catalogue.names

    @property
    def epoch(self) -> int:
        return self._catalogue.epoch

    def decode(self, messages: Sequence[bytes | None], record_times: Times) -> Decoded:
        """`record_times` has a time per message, for points without one. An empty message holds no point."""
        self._catalogue.make_room()
        out = PointBuffer(self._catalogue.__getitem__, self._limits)
        checked = self._check_limits(messages, out)
        parts: list[_Columns] = []
        rest: list[int] = [] if self._format.fast_path else list(range(len(checked)))
        if fast_path := self._format.fast_path:
            for start in range(0, len(checked), CHUNK):
                singles, others = self._read_singles(fast_path, checked[start : start + CHUNK])
                parts += [part._replace(message=part.message + start) for part in singles]
                rest += [number + start for number in others]
        if rest or not parts:
            parts.append(self._read_each(checked, rest, out))
        return self._finish(parts[0] if len(parts) == 1 else _merge(parts), np.asarray(record_times), out)

    def _check_limits(self, messages: Sequence[Any], out: PointBuffer) -> Sequence[bytes]:
        """The messages, with those past a limit emptied."""
        limit = self._limits.max_message_bytes
        # A level of nesting takes two bytes, so short messages need no closer look.
        harmless = min(limit, 2 * MAX_NESTING) if self._format.json else limit
        if all(messages) and max(map(len, messages), default=0) <= harmless:
            return messages
        checked = [message or b"" for message in messages]
        for number, message in enumerate(checked):
            if len(message) > limit:
                out.reject(number, Reason.SIZE, f"{len(message):,} bytes is more than max_message_bytes, {limit:,}")
                checked[number] = b""
            elif len(message) > harmless and too_deep(message):
                out.reject(number, Reason.NESTING, f"JSON is nested more than {MAX_NESTING} levels deep")
                checked[number] = b""
        return checked

    def _read_singles(self, fast_path: FastPath, messages: Sequence[bytes]) -> tuple[list[_Columns], Sequence[int]]:
        """The messages that hold one well-formed point, and the numbers of the rest."""
        points: list[Any] = []
        rest: list[int] = []
        # Each message is parsed alone. Joining them would be quicker, but lets two bad halves pass as one point.
        parsed = map(fast_path.parse, messages)
        while len(points) + len(rest) < len(messages):
            try:
                points.extend(parsed)
            except MALFORMED:
                rest.append(len(points) + len(rest))
        try:
            values = np.fromiter([point.value for point in points], np.float64, len(points))
            series = np.fromiter(map(self._catalogue.__getitem__, fast_path.names(points)), np.int32, len(points))
        except MALFORMED:
            return [], range(len(messages))
        numbers = np.delete(np.arange(len(messages)), rest) if rest else np.arange(len(messages))
        timestamps = [point.timestamp for point in points]
        return [_Columns(series, timestamps, values, fast_path.declared(points), numbers)] if points else [], rest

    def _read_each(self, messages: Sequence[bytes], numbers: Sequence[int], out: PointBuffer) -> _Columns:
        read, fields = self._format.read, out.fields
        for number in numbers:
            if message := messages[number]:
                out.message, before = number, len(fields)
                try:  # noqa: SIM105 (suppress would cost a tenth of a small message)
                    out.each(read, (message,))
                except TooManyErrors:
                    pass
                if len(fields) == before and (failure := out.rejects.pop((number, Reason.POINT), None)):
                    detail = f"not readable as {self.format}: {failure.detail}. Check this input's `format` setting"
                    out.reject(number, Reason.FORMAT, detail)
        series, timestamps, values, declared, message_numbers = (fields[column::5] for column in range(5))
        return _Columns(
            np.fromiter(series, np.int32),
            timestamps,
            np.fromiter(values, np.float64),
            np.fromiter(declared, np.uint8),
            np.fromiter(message_numbers, np.intp),
        )

    def _finish(self, columns: _Columns, record_times: Times, out: PointBuffer) -> Decoded:
        series, timestamps, values, declared, message = columns
        times, valid = milliseconds(timestamps, record_times[message])
        values[np.isinf(values) | (declared == STALE)] = np.nan
        kept = valid & (series >= 0)
        if kept.all() and not out.rejects:
            return Decoded(series, times, values, declared, message, [], 0)
        refused = ~kept & (series != FILTERED)
        codes = np.minimum(series[refused], 0)
        for (number, code), count in Counter(zip(message[refused].tolist(), codes.tolist(), strict=True)).items():
            if code:
                out.reject(number, Reason.NAME, self._catalogue.refusals[code], count)
            else:
                out.reject(number, Reason.TIMESTAMP, f"a timestamp must be {ACCEPTED_FORMS}", count)
        rejects, filtered = sorted(out.rejects.values()), int(np.count_nonzero(series == FILTERED))
        return Decoded(series[kept], times[kept], values[kept], declared[kept], message[kept], rejects, filtered)


def _merge(parts: list[_Columns]) -> _Columns:
    """In the order of the messages."""
    series, values, declared, message = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("series", "values", "declared", "message")
    )
    timestamps = list(chain.from_iterable(part.timestamps for part in parts))
    if np.all(message[1:] >= message[:-1]):
        return _Columns(series, timestamps, values, declared, message)
    order = np.argsort(message, kind="stable")
    timestamps = [timestamps[index] for index in order.tolist()]
    return _Columns(series[order], timestamps, values[order], declared[order], message[order])
