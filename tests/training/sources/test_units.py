import math

import pytest

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import values


def table(*cells, separator=","):
    rows = (f'2025-03-01 10:{row // 60:02}:{row % 60:02}{separator}"{cell}"\n' for row, cell in enumerate(cells))
    return f'sep={separator}\r\n"Time"{separator}"x"\n' + "".join(rows)


@pytest.mark.parametrize(
    "cells",
    [
        {"640 µs": 640e-6, "975 ms": 0.975, "1.25 s": 1.25, "2 min": 120, "1.5 hours": 5400, "0 s": 0, "12ms": 0.012},
        {"512 B": 512, "1000 KiB": 1_024_000, "1.50 GiB": 1.5 * 2**30, "2 kB": 2000, "0": 0},
        {"800 kb/s": 8e5, "1.2 Mb/s": 1.2e6, "1 Kib/s": 1024},
        {"950": 950, "1.25 K": 1250, "3 Mil": 3e6, "-2 Bil": -2e9},
        {"940 req/s": 940, "1.05K req/s": 1050, "2B req/s": 2e9},
        {"12.5%": 12.5, "100 %": 100},
        {"-3.5 °C": -3.5, "4°C": 4},
        {"$950": 950, "$1.20K": 1200, "-$5": -5},
        {"1200 rpm": 1200, "1.234 rpm": 1.234},
        {"980 W": 980, "1,5 kW": 1500},
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_column_is_brought_to_its_base_unit(read, cells, separator):
    assert read(table(*cells, separator=separator)).values.tolist() == pytest.approx(list(cells.values()))


def test_a_prefix_may_first_appear_far_down_and_cells_may_be_missing(read):
    *_, prefixed, missing = read(table(*["7"] * 300, "1.1 K", "No data")).values
    assert prefixed == pytest.approx(1100) and math.isnan(missing)


def test_each_series_of_a_long_table_has_its_own_unit(read):
    points = read("Series;Time;Value\nheap;2025-03-01;2 KiB\nwait;2025-03-01;250 ms\nqueue;2025-03-01;4\n")
    assert values(points) == {"heap": [2048], "wait": [0.25], "queue": [4]}


@pytest.mark.parametrize("cells", [("1 s", "900 ms", "5 MiB"), ("1", "2", "5 ms"), ("1 s", "2 s", "5")])
def test_a_cell_of_another_unit_is_a_bad_row(read, cells):
    with pytest.raises(OutvoteError, match=f"line 5: '{cells[2]}' .* does not have the unit of its series"):
        read(table(*cells))
    assert len(read(table(*cells), skip_bad_rows=True)) == 2


def test_a_mark_that_reads_two_ways_needs_a_flag_with_units_too(read):
    with pytest.raises(OutvoteError, match="--decimal"):
        read(table("1,250 ms"))


def test_names_that_start_with_digits_are_not_measurements(read):
    rows = "".join(f"2025-03-0{day},{status},1\n" for day in (1, 2) for status in ("2xx", "5xx"))
    assert read(f"time,status,count\n{rows}").names == ["2xx", "5xx"]


@pytest.mark.parametrize("names", [("4G", "5G"), ("1m", "5m"), ("1A", "2B"), ("200 OK", "410 Gone")])
def test_cells_that_tell_rows_apart_are_names_although_they_look_like_quantities(read, names):
    rows = "".join(f"2025-03-0{day},{name},{day + n} s\n" for day in (1, 2) for n, name in enumerate(names))
    assert values(read(f"time,kind,wait\n{rows}")) == {names[0]: [1, 2], names[1]: [2, 3]}


def test_there_are_no_thousandths_of_a_bit(read):
    assert read(table("512 mb", "640 mb")).values.tolist() == [512, 640]
    with pytest.raises(OutvoteError, match=r"'900 kb' .* does not have the unit"):
        read(table("1 mb", "2 mb", "900 kb"))
