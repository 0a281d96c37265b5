"""DuckDB, which reads and writes every table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from detectors.core.errors import OutvoteError

SAMPLE_ROWS = 200  # enough to tell what a column holds; whatever is decided from them is then checked on every row
SAMPLE_CELLS = 20_000  # so that a very wide table gives fewer rows
TEXT = "VARCHAR"


class NotATable(OutvoteError):
    """It has no columns of times and values, as a workbook's sheet of notes has not."""


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    scratch: Path


@contextmanager
def database(timezone: str = "UTC") -> Iterator[Database]:
    """A database in memory that fetches no extension and leaves no file behind."""
    with TemporaryDirectory(prefix="outvote-") as scratch:
        config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=config) as connection:  # type: ignore[arg-type]
            connection.execute(f"SET TimeZone = {literal(timezone)}; SET Calendar = 'gregorian'")
            connection.execute("SET enable_progress_bar = false")
            yield Database(connection, Path(scratch))


@contextmanager
def explained(subject: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader closed the pipe, as `head` does, and the command line ends quietly
    except OSError as error:
        raise OutvoteError(f"{subject}: {error.strerror or error}") from None
    except duckdb.Error as error:
        cause = str(error).split("\n\n")[0].split("Possible ")[0].partition("Error: ")[2]
        raise OutvoteError(f"{subject}: {' '.join(cause.split())[:400]}") from None


def literal(text: object) -> str:
    """
    >>> print(literal("o'clock"))
    'o''clock'
    """
    return "'" + str(text).replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    """`sql` is a name of our own, so that no header ever becomes part of a query."""

    name: str
    sql: str
    type: str = TEXT

    @property
    def text(self) -> str:
        return f"{self.sql}::VARCHAR"


@dataclass(frozen=True)
class Table:
    """Rows of any origin, as something to select from."""

    connection: duckdb.DuckDBPyConnection
    origin: str  # for messages
    source: str
    columns: list[Column]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    delimiter: str | None = None
    ragged: str = "false"  # true for a row with too few or too many cells

    @property
    def blank(self) -> str:
        """True for a row of empty cells."""
        return f"trim(concat({', '.join(column.text for column in self.columns)})) = ''"

    def select(self, what: str, rest: str = "") -> list[tuple[Any, ...]]:
        return self.connection.execute(f"SELECT {what} FROM {self.source} {rest}").fetchall()

    @cached_property
    def samples(self) -> dict[Column, list[str]]:
        """The first cells of each column that are not empty, as text."""
        rows = min(SAMPLE_ROWS, 10 + SAMPLE_CELLS // len(self.columns))
        first = self.select(", ".join(column.text for column in self.columns), f"LIMIT {rows}")
        return {
            column: [cell for row in first if (cell := (row[number] or "").strip())]
            for number, column in enumerate(self.columns)
        }

    def count_in(self, cells: list[str], *expressions: str) -> tuple[int, ...]:
        """For each expression of `cell`, how many of these cells give it a value."""
        counts = ", ".join(f"count({expression})" for expression in expressions)
        query = f"SELECT {counts} FROM (SELECT unnest(string_split($1, chr(31))) AS cell)"
        return self.connection.execute(query, ["\x1f".join(cells)]).fetchall()[0]
