"""CSV and TSV as people and spreadsheets save them.

DuckDB's sniffer takes title rows for the header, and skips any rows that precede a ragged one. So the header is found
first, the sniffer is shown nothing else, and every later row is read and accounted for.
"""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from detectors.core.errors import OutvoteError
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Column, Database, NotATable, Table, literal
from training.sources.tabular.vocabulary import TIME_NAMES, plain

HEADER_WITHIN = 100  # lines; titles and export details are never longer
LONGEST_LINE = 32 << 20  # bytes: a wide table of a few hundred thousand series

_ANY_DELIMITER = re.compile(r"[,;\t|]")
_CELL = re.compile(r'"[^"]*"|[^,;\t|]+')
_TIME = re.compile(r'\s*"?(\d{1,4}([-/.])\d{1,2}\2\d{1,4}(\D|$)|\d{10})')
_ALL_BUT_QUOTES_AND_BREAKS = bytes(set(range(256)) - set(b'"\n'))
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape_formula(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula.

    >>> escape_formula("=1+1"), unescape_formula(escape_formula("'=1+1")), escape_formula("cpu")
    ("'=1+1", "'=1+1", 'cpu')
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def open_delimited(database: Database, origin: str, staged: Path, options: TableOptions) -> Table:
    with staged.open(encoding="utf-8") as text:
        first, line = _find_header(origin, list(islice(text, HEADER_WITHIN)), options)
    delimiter = _sniff_delimiter(database, line)
    names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    if _holds_time(line):
        names, skipped = [f"column{number + 1}" for number in range(len(names))], first
    else:
        skipped = first + 1
    columns = [Column(name, f"c{number}") for number, name in enumerate(names)]
    types = ", ".join(f"{name}: 'VARCHAR'" for name in [*(column.sql for column in columns), "spare"])
    # With no text standing for null, null marks the cells that a short row lacks. Padding needs a serial scan wherever
    # a quoted cell might hold a line break.
    source = (
        f"read_csv({literal(staged)}, auto_detect = false, header = false, skip = {skipped}, columns = {{{types}}}, "
        f"delim = {literal(delimiter)}, quote = '\"', escape = '\"', nullstr = chr(31), null_padding = true, "
        f"parallel = {not _has_quoted_breaks(origin, staged, skipped, delimiter)}, "
        f"strict_mode = {not options.skip_bad_rows}, max_line_size = {max(2 << 20, min(64 * len(line), LONGEST_LINE))})"
    )
    last_named = next(column for column in reversed(columns) if column.name or column is columns[0])

    def place(row: int) -> str:
        with staged.open(encoding="utf-8", newline="") as text:
            reader = csv.reader(islice(text, skipped, None), delimiter=delimiter)
            next(islice(filter(None, reader), row, None), None)
            return f"line {skipped + reader.line_num}"

    ragged = f"({last_named.sql} IS NULL OR coalesce(trim(spare), '') <> '')"
    return Table(database.connection, origin, source, columns, place, delimiter, ragged)


def _find_header(origin: str, lines: list[str], options: TableOptions) -> tuple[int, str]:
    """The first line that names a time column, or else the first that has a cell for each column."""
    wanted = {plain(name) for name in options.time_column} or set(TIME_NAMES)
    rows = {number: [cell for cell in _CELL.findall(line) if cell.strip()] for number, line in enumerate(lines)}
    rows = {number: cells for number, cells in rows.items() if len(cells) > 1 or _holds_time(lines[number])}
    timed = [number for number in rows if _holds_time(lines[number])]
    named = [number for number, cells in rows.items() if number not in timed and wanted & set(map(plain, cells))]
    if named:
        return named[0], lines[named[0]]
    if not rows:
        raise NotATable(f"{origin} is not a table: it needs a time and a value on each line, with , ; | or a tab")
    usual = Counter(map(len, rows.values())).most_common(1)[0][0]
    full = next(number for number, cells in rows.items() if len(cells) >= usual)
    first = min(rows) if full in timed else full
    if first in timed and first and lines[first - 1].strip() and _ANY_DELIMITER.search(lines[first - 1]):
        first -= 1  # a header whose time column has no name, as pandas writes it
    return first, lines[first]


def _holds_time(line: str) -> bool:
    return any(map(_TIME.match, _ANY_DELIMITER.split(line)))


def _sniff_delimiter(database: Database, header: str) -> str:
    found = set(_ANY_DELIMITER.findall(header))
    if len(found) < 2:
        return "".join(found) or ","
    if found == {",", ";"} and _holds_time(header):
        return ";"  # the commas are decimal marks
    sample = database.scratch / "header"
    sample.write_text(header, encoding="utf-8")
    sniffed = database.connection.execute(f"SELECT Delimiter FROM sniff_csv({literal(sample)})").fetchall()
    return str(sniffed[0][0])


def _has_quoted_breaks(origin: str, staged: Path, skipped: int, delimiter: str) -> bool:
    """Refuses a quote that never closes, at which DuckDB's serial scan would drop the rest without a word."""
    with staged.open("rb") as data:
        marks = (block.translate(None, _ALL_BUT_QUOTES_AND_BREAKS) for block in iter(lambda: data.read(1 << 20), b""))
        if b'"' not in b"".join(marks).replace(b'""', b""):
            return False
    with staged.open(encoding="utf-8", newline="") as text:
        reader, whole = csv.reader(islice(text, skipped, None), delimiter=delimiter, strict=True), 0
        try:
            for _ in reader:
                whole = reader.line_num
        except csv.Error:
            raise OutvoteError(
                f"{origin}, line {skipped + whole + 1}: a quote is not closed where its cell ends"
            ) from None
    return True
