"""Infers the role of each column of a table, and the names of its series."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from detectors.core.errors import OutvoteError
from detectors.core.names import canonical_name
from training.sources.tabular import vocabulary
from training.sources.tabular.delimited import unescape_formula
from training.sources.tabular.numbers import holds_numbers
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Column, NotATable, Table
from training.sources.tabular.times import holding_times
from training.sources.tabular.vocabulary import plain

TELLS_APART = 1.2  # a column names series if it turns repeated timestamps into this many times more distinct points
NAMES_SHOWN = 12

_LABEL_SUFFIX = re.compile(rf"(.+?)_(?:{'|'.join(vocabulary.LABEL_NAMES)})")


@dataclass(frozen=True)
class Roles:
    time: list[Column]
    series: list[Column]
    values: list[Column]
    labels: dict[Column, Column]  # by the value column that it labels
    unused: list[Column]

    def __str__(self) -> str:
        labels = list(dict.fromkeys(self.labels.values()))
        parts = {
            "time": self.time,
            "series": self.series,
            "values": self.values,
            "labels": labels,
            "unused": self.unused,
        }
        return "; ".join(f"{part}: {format_columns(columns)}" for part, columns in parts.items() if columns)

    @property
    def names_itself(self) -> bool:
        """False for a table of one series with a generic header, which gives it no name."""
        first = self.values[0].name
        generic = plain(first) in (*vocabulary.VALUE_NAMES, "0", "column1", "column2")
        return bool(self.series) or len(self.values) > 1 or not generic

    def name(self, cells: Sequence[str], value: Column, delimited: bool) -> str:
        """The name of the series that has these cells in the series columns and its values in `value`."""

        def text(cell: str) -> str:
            return unescape_formula(cell.strip()) if delimited else cell

        name, labels = "", dict[str, str]()
        for column, cell in zip(self.series, map(text, cells), strict=True):
            if plain(column.name) in vocabulary.LABEL_SETS:
                labels |= _label_set(cell)
            elif not name and (
                len(self.series) == len(self.values) == 1 or plain(column.name) in vocabulary.SERIES_NAMES
            ):
                if not cell:
                    return ""
                name = cell
            else:
                labels[column.name] = cell
        if len(self.values) > 1 and name:
            labels["field"] = value.name
        return canonical_name(name or text(value.name), labels)


def assign_roles(table: Table, options: TableOptions) -> Roles:
    time = pick(table, options.time_column) or _find_time(table)
    series, values = pick(table, options.series_column), pick(table, options.value_column)
    label = pick(table, [options.label_column] if options.label_column else [])
    taken = {*time, *series, *values, *label}
    free = [column for column in table.columns if column not in taken]

    def take(names: Sequence[str]) -> list[Column]:
        found = named(free, names)
        free[:] = [column for column in free if column not in found]
        return found

    label_sets = [c for c in named(free, vocabulary.LABEL_SETS) if "".join(table.samples[c][:1]).startswith("{")]
    free[:] = [column for column in free if column not in label_sets]
    label += take(vocabulary.LABEL_NAMES)
    own_labels = {
        found[1]: c for c in free if (found := _LABEL_SUFFIX.fullmatch(plain(c.name))) and _is_binary(table, c)
    }
    free[:] = [column for column in free if column not in own_labels.values()]
    values = values or take(vocabulary.VALUE_NAMES)[:1]
    if not options.series_column:
        series = take(vocabulary.SERIES_NAMES)[:1]
        # In a wide table `sensor` or `store` may well be a measurement, as its cells then show.
        dimensions = named(free, vocabulary.DIMENSION_NAMES)
        series += take([plain(c.name) for c in dimensions if values or _identifies(table, c)]) + label_sets
        doubtful = [c for c in free if values or _identifies(table, c) or plain(c.name) == "id"]
        # Cells such as 4G or 5m pass for quantities, but are names if they tell rows apart.
        doubtful += [c for c in free if c not in doubtful and not holds_numbers(table.samples[c])]
        series += _telling_apart(table, [*time, *series], doubtful)
    if not values:
        others = {*series, *named(free, (*vocabulary.ASIDE_NAMES, *vocabulary.TIME_NAMES))}
        values = [column for column in free if column not in others and not _identifies(table, column)]
    if not values:
        raise NotATable(
            f"{table.origin} has no column of numbers among {format_columns(table.columns)}: give --value-column"
        )
    if len({column.name for column in values}) < len(values):
        raise OutvoteError(f"{table.origin} has two columns of one name: give each series a name of its own")
    label += [column for stem, column in own_labels.items() if stem not in {plain(value.name) for value in values}]
    labels = {value: own_labels.get(plain(value.name)) or next(iter(label), None) for value in values}
    used = {*time, *series, *values, *labels.values()}
    unused = [column for column in table.columns if column not in used and column.name]
    return Roles(time, series, values, {value: each for value, each in labels.items() if each}, unused)


def named(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """The columns that have these plain names, in the names' order."""
    ranks = {name: rank for rank, name in enumerate(names)}
    return sorted((column for column in columns if plain(column.name) in ranks), key=lambda c: ranks[plain(c.name)])


def pick(table: Table, names: Sequence[str]) -> list[Column]:
    picked = []
    for name in names:
        found = [column for column in table.columns if column.name == name] or named(table.columns, [plain(name)])
        if not found:
            raise NotATable(f"{table.origin} has no column {name!r}: its columns are {format_columns(table.columns)}")
        picked.append(found[0])
    return picked


def format_columns(columns: Sequence[Column]) -> str:
    more = f" and {len(columns) - NAMES_SHOWN:,} more" if len(columns) > NAMES_SHOWN else ""
    return ", ".join(column.name or "(unnamed)" for column in columns[:NAMES_SHOWN]) + more


def _find_time(table: Table) -> list[Column]:
    known = named(table.columns, vocabulary.TIME_NAMES)
    clocks = [c for c in known if table.samples[c] and all(re.match(r"\d\d?:\d\d", cell) for cell in table.samples[c])]
    dates = [column for column in known if column not in clocks]
    plainly = holding_times(table, dates or table.columns)
    if not plainly and len(parts := named(dates, ("year", "month", "day"))) > 1:
        flags = " ".join(f"--time-column {column.name}" for column in parts)
        raise OutvoteError(f"{table.origin} has its dates in parts: give {flags} and a --time-format such as '%Y %m'")
    if not (found := plainly or dates):
        raise NotATable(f"{table.origin} has no time column among {format_columns(table.columns)}: give --time-column")
    has_clock = any(":" in cell for cell in table.samples[found[0]])
    return found[:1] if has_clock or not clocks else [found[0], clocks[0]]


def _identifies(table: Table, column: Column) -> bool:
    """Whether a column holds names or codes rather than measurements."""
    return plain(column.name).endswith("_id") or not holds_numbers(table.samples[column], with_units=True)


def _is_binary(table: Table, column: Column) -> bool:
    return len(set(table.samples[column])) <= 2


def _telling_apart(table: Table, key: list[Column], candidates: list[Column]) -> list[Column]:
    """Those of the candidates without which several series would be taken for one that repeats its timestamps."""

    def distinct(columns: list[Column]) -> int:
        return int(table.select(f"count(DISTINCT hash({', '.join(column.sql for column in columns)}))")[0][0])

    found: list[Column] = []
    if candidates:
        rows, points = table.select("count(*)")[0][0], distinct(key)
        for column in candidates:
            if points * TELLS_APART <= rows and 2 * distinct([column]) <= rows:
                more = distinct([*key, *found, column])
                if more >= points * TELLS_APART:
                    found, points = [*found, column], more
    return found


def _label_set(cell: str) -> dict[str, str]:
    try:
        pairs = json.loads(cell or "{}").items()
    except (ValueError, AttributeError):
        raise OutvoteError(f"the labels {cell[:80]!r} are not a JSON object") from None
    return {key: text if isinstance(text, str) else json.dumps(text) for key, text in pairs if text is not None}
