"""What the reader of a tool's export is given, and what it provides."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Database

UNNAMED = "value"
START = 1 << 14  # characters, which tell a file's kind
LARGEST_JSON = 256 << 20  # bytes. A tool's JSON is parsed whole, which takes some 15 times as much memory
DEEPEST_JSON = 32  # levels; no tool's has more than 8

_SPACES = dict.fromkeys("\xa0\u2007\u202f\x1f", " ") | dict.fromkeys("\u200b\u2060\ufeff", "")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BLANKS = re.compile(r"\s*")
Shape = TypeVar("Shape")


def plain_spaces(text: str) -> str:
    r"""With ordinary spaces for no-break ones, and without those of no width.

    >>> plain_spaces("disk\xa0\u200bfree")
    'disk free'
    """
    for odd, plain in _SPACES.items():
        text = text.replace(odd, plain)
    return text


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at its end, which spreadsheets add."""
    return cells if cells[-1] else cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


@dataclass(frozen=True)
class File:
    database: Database
    path: Path
    origin: str  # for messages
    stem: str  # the name of a series that has no other
    options: TableOptions
    parquet: bool = False
    sheet: bool = False

    @cached_property
    def start(self) -> str:
        with self.path.open(encoding="utf-8") as text:
            return text.read(START)

    def rows(self, before_delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """The line and the cells of each row that has any. The delimiter is the one that follows a pattern."""
        found = re.search(rf'(?:{before_delimiter})"?([,;\t|])', self.start, re.MULTILINE)
        with self.path.open(encoding="utf-8", newline="") as text:
            reader = csv.reader(text, delimiter=found[1] if found else ",", skipinitialspace=True, strict=True)
            try:
                stripped = (list(map(str.strip, cells)) for cells in reader)
                yield from ((reader.line_num, cells) for cells in stripped if any(cells))
            except csv.Error as error:
                raise OutvoteError(f"{self.origin}, line {reader.line_num}: {error}") from None

    def fits(self, line: int, cells: list[str], width: int) -> bool:
        """Whether a row has its header's width. One that does not is a bad row."""
        if len(cells) == width or (len(cells) > width and not any(cells[width:])):
            return True
        self.options.report_bad(f"{self.origin}, line {line}: it does not have the header's {width} cells")
        return False

    def documents(self) -> Iterator[Any]:
        """Each JSON document, as pages and repeated calls leave several in one file."""
        if self.path.stat().st_size > LARGEST_JSON:
            raise OutvoteError(f"{self.origin} has over {LARGEST_JSON >> 20} MiB of JSON: export it in shorter ranges")
        if _depth(self.path.read_bytes()) > DEEPEST_JSON:
            raise OutvoteError(f"{self.origin} is JSON nested more than {DEEPEST_JSON} deep")
        text, decoder, end = self.path.read_text(encoding="utf-8"), json.JSONDecoder(), 0
        has_surrogates = re.search(r"\\u[dD][89a-fA-F]", text)
        while (end := _BLANKS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            try:
                document, end = decoder.raw_decode(text, end)
                if has_surrogates:  # half of a pair is no text, and could not be stored or sent
                    json.dumps(document, ensure_ascii=False).encode()
            except ValueError as error:
                raise OutvoteError(f"{self.origin} is damaged or cut short: {error}") from None
            yield document

    def convert(self, document: Any, shape: type[Shape]) -> Shape:
        try:
            return msgspec.convert(document, shape)
        except msgspec.ValidationError as error:
            raise OutvoteError(f"{self.origin} is not as its tool writes it: {error}") from None


class Export(NamedTuple):
    title: str  # completes "the file is ..."
    signature: str  # a pattern that is found in the start of such a file, and of no other
    read: Callable[[File], Points]
    unqualified: bool = False  # its names do not say whose series they are


def _depth(data: bytes) -> int:
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
