"""A program that writes each sheet of a workbook as CSV, a row to a line. It answers in JSON, or with why it cannot.

calamine holds a sheet as a full rectangle, so two cells far apart can ask for more memory than there is, and it then
aborts its process. Hence a process of its own, with a limit. It imports nothing of Outvote, so as to start quickly.
"""

import csv
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

MOST_MEMORY = 2 << 30  # bytes
MOST_UNPACKED = 1 << 30  # bytes
MOST_CELLS = 20_000_000  # in all sheets, with the empty ones between

_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(\d\d?|\d{4,})( ?\D+)?")


class Refused(Exception):
    pass


def convert(path: str, wanted: list[str], decimal: str, time_format: str) -> dict[str, str]:
    """By the name of each sheet that has cells, where it was written."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
                raise Refused(f"unpacks to over {MOST_UNPACKED >> 30} GiB: save it as CSV")
    with Path(path).open("rb") as data:
        book = CalamineWorkbook.from_filelike(data)
    if missing := [name for name in wanted if name not in book.sheet_names]:
        raise Refused(f"has no sheet {missing[0]!r}: its sheets are {', '.join(book.sheet_names)}")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    written, cells = {}, 0
    for number, name in enumerate(dict.fromkeys(wanted or visible)):
        sheet = book.get_sheet_by_name(name)
        if (cells := cells + sheet.height * sheet.width) > MOST_CELLS:
            raise Refused(f"has over {MOST_CELLS:,} cells: save it as CSV, or give --sheet")
        if sheet.start:
            written[name] = f"{path}-{number}"
            with Path(written[name]).open("w", encoding="utf-8", newline="") as text:
                text.write("\n" * sheet.start[0])
                csv.writer(text, lineterminator="\n").writerows(_as_text(_rows(sheet), decimal, time_format))
    return written


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """Text that is merged down a column, such as a host's name beside its rows, holds for each of them."""
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    try:
        merged = sheet.merged_cell_ranges
    except CalamineError:  # OpenDocument's are not read
        merged = []
    for (first, column), (last, last_column) in merged:
        below = rows[max(first - top, 0) : last - top + 1]
        if column == last_column and below and 0 <= (place := column - left) < sheet.width:
            for row in below if isinstance(below[0][place], str | date) else ():
                row[place] = below[0][place]
    return rows


def _as_text(rows: list[list[Any]], decimal: str, time_format: str) -> Iterator[Iterator[str]]:
    """Real numbers and dates are spelled like those that were typed as text, so that one rule reads a column."""
    texts = (cell for row in rows for cell in row if type(cell) is str)
    decimal = decimal or ("," if any(map(_DECIMAL_COMMA.fullmatch, texts)) else ".")
    clock = "" if re.search("%[HIXTc]", time_format) else " %H:%M:%S"

    def text(cell: Any) -> str:
        if type(cell) is float:
            return repr(cell).removesuffix(".0").replace(".", decimal)
        if isinstance(cell, date) and "%" in time_format:
            return cell.strftime(time_format + clock * isinstance(cell, datetime))
        return str(cell).replace("\r", " ").replace("\n", " ")

    return (map(text, row) for row in rows)


def main() -> int:
    if sys.platform == "linux":  # macOS does not enforce it
        most = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY if most < 0 else min(most, MOST_MEMORY), most))
    try:
        print(json.dumps(convert(**json.load(sys.stdin))))
        return 0
    except Refused as error:
        print(error)
    except PasswordError:
        print("is protected by a password: save a copy without one")
    except (CalamineError, zipfile.BadZipFile) as error:
        print(f"cannot be read as a workbook ({error}): save or unpack it as CSV")
    return 1


if __name__ == "__main__":
    sys.exit(main())
