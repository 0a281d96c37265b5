"""Plain text for people. Results go to standard output; progress and notes go to standard error."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO, TypeVar

Item = TypeVar("Item")
LOG_PROGRESS_SECONDS = 10  # between lines of progress where there is no terminal to draw a progress bar in
PER_SECOND = "/s"  # after a counter's rate
WIDEST_PADDING = 60  # characters; one long name should not push every row apart


def printable(text: str) -> str:
    r"""Escape control characters, so that a series' name cannot inject terminal commands.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_notes() -> None:
    """Print what the readers and the job log."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(record.getMessage())

    for package in ("training", "outvote"):
        logger = logging.getLogger(package)
        logger.handlers = [Notes()]
        logger.setLevel(logging.INFO)


def count(number: int, noun: str) -> str:
    """
    >>> count(1, "point"), count(4032, "point"), count(2, "series")
    ('1 point', '4,032 points', '2 series')
    """
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None) -> None:
    """Padded columns that never wrap or cut a name, so that names can be copied and lines searched."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*lines, strict=True)]
    print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), file=file)


def print_json(content: Any) -> None:
    import msgspec

    print(json.dumps(content, default=msgspec.to_builtins), flush=True)


def with_progress(
    items: Iterable[Item], total: int, doing: str, counts: Callable[[Item], bool] = lambda _: True
) -> Iterator[Item]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(doing, total=total)
            for item in items:
                yield item
                progress.advance(bar, counts(item))
        return
    told, done = time.monotonic(), 0
    for item in items:
        yield item
        done += counts(item)
        if time.monotonic() - told > LOG_PROGRESS_SECONDS:
            note(f"{doing}: {done:,} of {total:,}")
            told = time.monotonic()
