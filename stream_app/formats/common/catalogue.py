"""Filters, validates and interns the names of series."""

import re
from collections.abc import Sequence

from detectors.core.names import canonical_name
from detectors.core.rules import glob
from stream_app.formats.common.base import Limits, LongName

FILTERED, TOO_LONG, UNPRINTABLE, TOO_MANY = -1, -2, -3, -4

# Control characters would reach terminals and logs, and surrogates stand for bytes that were not UTF-8.
_PRINTABLE = re.compile(r"(?!\{)[^\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]+")


class Catalogue(dict[str, int]):
    """A name's index in `names`, or a negative code that says why it has none. Equivalent names share the index."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str], limits: Limits) -> None:
        self.names: list[str] = []
        self.epoch = 0
        self.refusals = {
            TOO_LONG: str(LongName(limits.max_name_length)),
            UNPRINTABLE: "a series' name is empty, holds a control character, or is not UTF-8",
            TOO_MANY: f"more than {limits.max_names:,} new series in one fetch",
        }
        self._included = glob(*include or ["*"])
        self._excluded = glob(*exclude)
        self._limits = limits
        self._capacity = limits.max_names

    def make_room(self) -> None:
        """Start afresh when full. Only between fetches, so that the numbers of one fetch mean one thing."""
        if len(self) >= self._limits.max_names:
            self.clear()
            self.names = []
            self.epoch += 1
        self._capacity = len(self) + self._limits.max_names

    def number(self, name: str) -> int:
        """As indexing, for a name that is known to be canonical."""
        return self[name] if name in self else self._enter(name)

    def __missing__(self, written: str) -> int:
        name = written if len(written) > self._limits.max_name_length else canonical_name(written, {})
        number = self.number(name)
        if name in self and len(self) < self._capacity:
            self[written] = number
        return number

    def _enter(self, name: str) -> int:
        if len(name) > self._limits.max_name_length:
            return TOO_LONG if self._wants(name) else FILTERED
        if not _PRINTABLE.fullmatch(name):
            return UNPRINTABLE
        if len(self) >= self._capacity:
            return TOO_MANY if self._wants(name) else FILTERED
        if self._wants(name):
            self[name] = len(self.names)
            self.names.append(name)
        else:
            self[name] = FILTERED
        return self[name]

    def _wants(self, name: str) -> bool:
        return bool(self._included(name)) and not self._excluded(name)
