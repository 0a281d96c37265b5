"""The cells of a table that have units. They are looked at only once they have failed to be plain numbers."""

from dataclasses import replace

import numpy as np

from detectors.core.points import Flags, Points
from training.sources.tabular.numbers import find_decimal, read_number
from training.sources.tabular.sql import Table
from training.sources.units import split_unit


def read_formatted(table: Table, cells: str, points: Points, unread: Flags, decimal: str | None) -> Flags:
    """Fill in the `unread` values from the query `cells`, which gives each point's text. Returns those still unread.

    A series has one base unit, that of most of its cells. So a stray `5 ms` among plain numbers is not taken for 0.005.
    """
    connection = table.connection
    connection.execute(f"CREATE OR REPLACE TYPE texts AS ENUM (SELECT DISTINCT coalesce(cell, '') FROM ({cells}))")
    texts = connection.execute("SELECT enum_range(NULL::texts)").fetchall()[0][0]
    codes = connection.execute(f"SELECT enum_code(coalesce(cell, '')::texts) AS code FROM ({cells})").fetchnumpy()
    used, of_point = np.unique(codes["code"][unread], return_inverse=True)
    numbers, units, factors = zip(*(split_unit(texts[code]) or ("x", "", 1.0) for code in used), strict=True)
    values = (_read_numbers(table, list(numbers), decimal) * factors)[of_point]

    _, bases = np.unique(["", *units], return_inverse=True)
    base = np.zeros(len(points), np.int64)
    base[unread] = bases[1:][of_point]
    points.values[unread] = values
    telling = np.isfinite(points.values) & (points.values != 0)  # nothing is the same in any unit
    pairs, counts = np.unique(points.series[telling].astype(np.int64) * len(bases) + base[telling], return_counts=True)
    rarest_first = pairs[np.argsort(counts, kind="stable")]
    usual = np.zeros(len(points.names), np.int64)
    usual[rarest_first // len(bases)] = rarest_first % len(bases)
    return (unread & np.isnan(points.values)) | (telling & (base != usual[points.series]))


def _read_numbers(table: Table, numbers: list[str], decimal: str | None) -> np.ndarray:
    table.connection.execute("SET VARIABLE numbers = string_split($1, ' ')", [" ".join(numbers)])
    cells = "SELECT unnest(getvariable('numbers')) AS cell"
    # Grafana writes a decimal point whatever the separator, and its prefixes leave no need for a thousands point.
    number = read_number("cell", decimal or find_decimal(replace(table, delimiter=None), numbers, cells))
    query = f"SELECT coalesce({number}, 'nan'::DOUBLE) AS number FROM ({cells})"
    return np.asarray(table.connection.execute(query).fetchnumpy()["number"])
