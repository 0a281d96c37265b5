"""SQL that parses a table's numbers and labels. An expression here is null for a cell that it cannot read."""

import re

from detectors.core.errors import OutvoteError
from training.sources.tabular.sql import Table, literal
from training.sources.units import split_unit

MISSING = re.compile(r"|-+|\?|n/?a|<na>|null|none|nil|undefined|no data|\\n|#[a-z/0]+[!?]?|[+-]?(nan|inf|infinity)")
_NUMBER_LIKE = re.compile(r"[+\-\u2212($€£]*[.,]?\d[\d.,'\u2019\s]*([eE][+-]?\d+)?[\s%)$€£-]*")
_GAPS = r"['\x{2019}\x{a0}\x{202f} ]"  # between thousands, whatever the decimal mark
_YES, _NO = "'true', 't', 'yes', 'y', 'x', 'anomaly', 'anomalous'", "'', 'false', 'f', 'no', 'n', 'normal'"


def holds_numbers(cells: list[str], *, with_units: bool = False) -> bool:
    """Whether a column is mostly numeric. Any other cell in it is then an error, not a reason to skip the column."""
    given = [cell for cell in cells if not MISSING.fullmatch(cell.lower())]
    return 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell) or (with_units and split_unit(cell))) for cell in given) >= len(
        given
    )


def read_number(cell: str, decimal: str) -> str:
    """NaN stands for a cell that says its value is missing."""
    missing = f"regexp_full_match(lower(trim(coalesce({cell}, ''))), {literal(MISSING.pattern)})"
    quick = f"try_cast({cell} AS DOUBLE), " if decimal == "." else ""
    return f"coalesce({quick}{_with_decimal(cell, decimal)}, CASE WHEN {missing} THEN 'nan'::DOUBLE END)"


def read_label(cell: str) -> str:
    number, word = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)", f"lower(trim(coalesce({cell}, '')))"
    return (
        f"CASE WHEN {cell} = '0' THEN false WHEN isnan({number}) THEN false WHEN {number} >= 0 THEN {number} > 0 "
        f"WHEN {word} IN ({_YES}) THEN true WHEN {word} IN ({_NO}) THEN false END"
    )


def find_decimal(table: Table, sample: list[str], cells: str) -> str:
    """The decimal mark that reads the most cells. `cells` selects them all, for when the sample leaves it open."""
    # Three digits after a point are thousands only to those who separate their columns with semicolons.
    if table.delimiter != ";" and not any("," in cell for cell in sample):
        return "."
    point, comma = _with_decimal("cell", "."), _with_decimal("cell", ",")
    by_point, by_comma = table.count_in(sample, point, comma)
    doubtful = None
    if by_point == by_comma:
        by_point, by_comma, doubtful = table.connection.execute(
            f"SELECT count({point}), count({comma}), min(cell) FILTER ({point} <> {comma}) "
            f"FROM ({cells}) WHERE contains(cell, '.') OR contains(cell, ',')"
        ).fetchall()[0]
    if by_point == by_comma and doubtful:
        raise OutvoteError(
            f"{table.origin}: {doubtful.strip()!r} could have a decimal mark or a thousands mark: "
            "give --decimal . or --decimal ,"
        )
    return "," if by_comma > by_point else "."


def _with_decimal(cell: str, decimal: str) -> str:
    thousands = "," if decimal == "." else "."
    whole = rf"([1-9]\d{{0,2}}(([{thousands}]|{_GAPS})\d{{3}})+|\d*)"
    pattern = rf"[+\-\x{{2212}}]?{whole}([{decimal}]\d*)?([eE][+-]?\d+)?\s*%?"
    digits = f"regexp_replace({cell}, {literal(f'[{thousands}%]|{_GAPS}')}, '', 'g')"
    number = f"try_cast(replace(replace({digits}, ',', '.'), chr(8722), '-') AS DOUBLE)"
    return f"CASE WHEN regexp_full_match(trim({cell}), {literal(pattern)}) THEN {number} END"
