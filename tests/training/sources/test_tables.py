import bz2
import gzip
import json
import lzma
import math

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import at, content
from training.sources.files import read_tables
from training.sources.tabular.delimited import escape_formula, unescape_formula
from training.sources.tabular.options import TableOptions
from training.sources.tabular.tables import read_frame

T1, T2 = at("2024-01-12T10:00"), at("2024-01-13T22:30")
LONG = "series,timestamp,value\na,2024-01-12 10:00:00,1200.5\nb,2024-01-12 10:00:00,-3\na,2024-01-13 22:30:00,2.25\n"
EXPECTED = {"a": [(T1, 1200.5), (T2, 2.25)], "b": [(T1, -3)]}


def semicolons(text):
    return text.replace(",", ";")


HEADER, *ROWS = LONG.splitlines()
VARIATIONS = {
    "as it is": LONG,
    "semicolons": semicolons(LONG),
    "tabs": LONG.replace(",", "\t"),
    "bars": LONG.replace(",", "|"),
    "decimal commas": semicolons(LONG).replace(".", ","),
    "thousands points": semicolons(LONG).replace(".", ",").replace("1200", "1.200"),
    "thousands commas": LONG.replace("1200.5", '"1,200.5"'),
    "thousands spaces": semicolons(LONG).replace(".", ",").replace("1200", "1\u202f200"),
    "byte-order mark": "\ufeff" + LONG,
    "Windows line ends": LONG.replace("\n", "\r\n"),
    "mixed line ends": LONG.replace("\n", "\r", 1).replace("-3\n", "-3\r\n"),
    "header case": LONG.replace(HEADER, "Series ,TIME (UTC),Value"),
    "title rows": "Load, by server\nExported,2024-02-01\n\n" + LONG,
    "a separator line": "sep=;\n" + semicolons(LONG),
    "empty rows": LONG.replace("-3\n", "-3\n\n,,\n  \n") + ",,\n",
    "newest row first": "\n".join([HEADER, *ROWS[::-1]]),
    "two exports joined": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "no-break spaces": LONG.replace(" ", "\xa0").replace("b,", "\u200bb\u202f,"),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in LONG.splitlines()),
    "spaces": LONG.replace(",", ", "),
    "a trailing separator": LONG.replace("\n", ",\n"),
    "a column of notes": "\n".join([HEADER + ",remark", *(f'{row},"see\nthis, {row[0]}"' for row in ROWS)]),
    "a column of row numbers": "\n".join(["," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))]),
    "date and time apart": LONG.replace("timestamp", "Date,Time").replace(" ", ","),
    "gzip": gzip.compress(LONG.encode()),
    "bzip2": bz2.compress(LONG.encode()),
    "xz": lzma.compress(LONG.encode()),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_ordinary_variations_give_the_same_points(read, variation):
    assert content(read(VARIATIONS[variation])) == EXPECTED


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (T1 // 1000, T2 // 1000),
        (T1, T2),
        (T1 * 1000, T2 * 1000),
        (T1 * 10**6, T2 * 10**6),
        (f"{T1 // 1000}.0", f"{T2 / 1000:.9e}"),
        ("2024-01-12T10:00:00Z", "2024-01-14T00:30:00+02:00"),
        ("2024-01-12 05:00:00 -0500", "2024-01-13t22:30:00.000z"),
        ("2024/01/12 10:00", "2024/01/13 22:30"),
        ("12/01/2024 10:00", "13/01/2024 22:30"),
        ("1/12/2024 10:00:00 AM", "1/13/2024 10:30:00 PM"),
        ("12.01.24 10:00", "13.01.24 22:30"),
        ("12 Jan 2024 10:00", "13 Jan 2024 22:30"),
        ('"January 12, 2024 10:00"', '"January 13, 2024 22:30"'),
        ("12/01/2024 12:00:00 +0200", "13/01/2024 22:30:00Z"),
        ("202401121000", "202401132230"),
        ("202401121000.0", "202401132230.0"),
        ("20240112T100000Z", "20240114T003000+0200"),
        ("20240112_1000", "20240113_2230"),
    ],
)
def test_formats_of_time(read, first, second):
    assert read(f"time,value\n{first},1\n{second},2\n").times.tolist() == [T1, T2]


@pytest.mark.parametrize("months", [("202401", "202412"), ("2024-01", "2024-12"), ("Jan 2024", "Dec 2024")])
def test_monthly_parts(read, months):
    points = read("part_id;yyyymm;quantity\n1001;{};5\n1001;{};7\n".format(*months))
    assert content(points) == {"1001": [(at("2024-01-01"), 5), (at("2024-12-01"), 7)]}


@pytest.mark.parametrize("header", ["time", "hour_of_reading"])
def test_ten_digits_are_an_hour_only_if_the_whole_column_is(read, header):
    assert read(f"{header},value\n2024031109,1\n2024031110,1\n").times[0] == at("2024-03-11T09:00")
    seconds = "".join(f"{2024031100 + second},1\n" for second in range(300))
    assert read(f"time,value\n{seconds}").times[0] == 2024031100_000


def test_a_no_break_space_is_a_space_in_text_but_not_in_json(read):
    assert read(f"series,time,value\nweb\xa0rate,{T1},1\nweb rate,{T2},2\n").names == ["web rate"]
    assert read(f'{{"series": "web\xa0rate", "time": {T1}, "value": 1}}').names == ["web\xa0rate"]


def test_dates_that_read_two_ways_need_a_format(read):
    table = "date,value\n01/02/2024,1\n01/03/2024 10:00,2\n"
    with pytest.raises(OutvoteError, match=r"'01/02/2024' could be day-first or month-first.*'%d/%m/%Y'"):
        read(table)
    assert read(table, time_format="%d/%m/%Y").times.tolist() == [at("2024-02-01"), at("2024-03-01T10:00")]


def test_one_late_row_settles_the_order_of_day_and_month(read):
    rows = "".join(f"01/02/2024 10:{minute // 60:02}:{minute % 60:02},1\n" for minute in range(600))
    assert read(f"date,value\n{rows}01/13/2024 00:00:00,1\n").times[0] == at("2024-01-02T10:00")


def test_numbers_that_read_two_ways_need_a_decimal_mark(read):
    table = "date;value\n2024-01-01;1.234\n2024-01-02;5\n"
    with pytest.raises(OutvoteError, match=r"'1\.234' could have.*--decimal"):
        read(table)
    assert [read(table, decimal=mark).values[0] for mark in ".,"] == [1.234, 1234]


def test_flags_say_what_cannot_be_recognised(read):
    table = "who,Wann,a,b,broken\nx,45303.5,1,2,1\n".replace("x", "Köln").encode("cp1252")
    flags = {"time_column": ("wann",), "series_column": ("who",), "value_column": ("b",), "label_column": "broken"}
    points = read(table, **flags, time_format="excel", input_timezone="Europe/Berlin", encoding="cp1252")
    assert content(points) == {"Köln": [(at("2024-01-12T11:00"), 2)]}
    assert points.labels.tolist() == [True]


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("time,value\n{0},1", ["table"]),
        ("{0},1\n{1},2", ["table"]),
        (",cpu\n{0},1\n{1},2", ["cpu"]),
        ("time,cpu,disk,Label,weekday\n{0},1,2,0,Mon", ["cpu", "disk"]),
        ("time,cpu,is_anomaly,cpu_label\n{0},1,0,1", ["cpu"]),
        ("Stand,cpu,disk\n{0},1,2", ["cpu", "disk"]),
        ("time,host,cpu,disk\n{0},web1,1,2", ['cpu{host="web1"}', 'disk{host="web1"}']),
        ("time,metric,host,value\n{0},cpu,web1,1", ['cpu{host="web1"}']),
        ("time,city,sales\n{0},Oslo,1\n{0},Rome,1\n{1},Oslo,1\n{1},Rome,1", ["Oslo", "Rome"]),
        ("time,shop,value\n{0},7,1\n{0},8,1\n{1},7,1\n{1},8,1", ["7", "8"]),
        ('Time,"up{{job=""api"", a=""1""}}"\n{0},1', ['up{a="1",job="api"}']),
        ("series,time,value\n007,{0},1\nNA,{0},1\n'=1+1,{0},1\n'tis,{0},1", ["'tis", "007", "=1+1", "NA"]),
        ('time,"a\'); DROP TABLE x; --",b\n{0},1,2', ["a'); DROP TABLE x; --", "b"]),
    ],
)
def test_shapes_of_tables(read, table, names):
    assert read(table.format("2024-01-12", "2024-01-13")).names == names


def test_a_wide_table_keeps_each_value_and_label_with_its_column(read):
    points = read(f"time,b,a,a_label\n{T1},1,2,yes\n{T2},3,n/a,\n")
    a, b = points.by_series()
    assert (b.values.tolist(), b.labels.tolist()) == ([1, 3], [False, False])
    assert (a.values[0], a.labels.tolist()) == (2, [True, False])
    assert math.isnan(a.values[1])


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("a,yesterday,1", "'yesterday' in the column 'timestamp' is not a time"),
        ("a,2024-02-30 00:00:00,1", "'2024-02-30 00:00:00' in the column 'timestamp' is not a time"),
        ("a,2024-02-01,about 5", "'about 5' in the column 'value' is not a number"),
        ("a,2024-02-01,1,5", "it does not have the header's 3 cells"),
        ("a,2024-02-01", "it does not have the header's 3 cells"),
        (",2024-02-01,1", "the series has no name"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(read, caplog, row, problem):
    table = f"Title\n{LONG}\n{row}\n"
    with pytest.raises(OutvoteError, match=f"line 7: {problem}"):
        read(table)
    assert content(read(table, skip_bad_rows=True)) == EXPECTED
    assert "line 7" in caplog.text


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("just words", "not a table"),
        ("a,b\n1,2", "no time column among a, b"),
        ("time,who\n2024-01-01,me", "no column of numbers"),
        ("time,a,a\n2024-01-01,1,2", "two columns of one name"),
        ("year,month,sales\n2024,1,2", "--time-column year --time-column month"),
        ("date,value\n13/01/2024 10:00+01,1\n31/02/2024 10:00+01,1", "line 3: '31/02"),
        ("date,value\n45303,1", "--time-format excel"),
        ("time,value\n2403110815,1", "short year or seconds since 1970: give --time-format '%y%m%d%H%M'"),
        ("time,value\n2024031122,1\n2024031123,1\n2024031124,1", "line 4: '2024031124'.* is not a time"),
        ("time,a\n2024-01-01,1\n\ntime,b\n2024-01-01,2", "line 4: another table starts here"),
        ("time,value,label\n2024-01-01,1,web1", "line 2: 'web1' in the column 'label' is not a label"),
        (LONG + 'a,"2024-01-14,1\n', "line 5: a quote is not closed"),
        (LONG + "a,2024-01-14,1,2,3,4\n", "table.csv.*[Ll]ine:? 5"),
        (LONG.encode("utf-16"), "--encoding"),
        (gzip.compress(LONG.encode())[:-12], "cut short"),
        (b"PK\x03\x04", "save or unpack it as CSV"),
        (b"PAR1 and no more", "cannot read"),
        ('{"time": 1705053600, "value": 1}\n{"time": \n', "line [23]"),
        ('{"time": 1705053600, "value": 1}\n\n{"time": "soon", "value": 1}\n', "line 3: 'soon'"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(read, table, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(table)


def test_json_lines_are_named_as_the_stream_names_them(read):
    rows = [
        {"series": "cpu", "timestamp": T1, "value": 1, "labels": {"mode": "user", "host": "a"}},
        {"series": "up", "timestamp": "2024-01-13T22:30:00Z", "value": "2.5"},
    ]
    expected = {'cpu{host="a",mode="user"}': [(T1, 1)], "up": [(T2, 2.5)]}
    assert content(read("\n".join(map(json.dumps, rows)))) == expected
    assert content(read(json.dumps(rows, indent=1))) == expected


def test_parquet_and_frames_keep_their_types(tmp_path):
    frame = pd.DataFrame({"series": ["a", "b", "a"], "at": pd.to_datetime([T1, T1, T2], unit="ms", utc=True)})
    frame = frame.assign(at=frame["at"].dt.tz_convert("Asia/Tokyo"), value=[1200.5, -3, 2.25])
    duckdb.from_df(frame).write_parquet(str(tmp_path / "t.parquet"))
    path = (tmp_path / "t.parquet").rename(tmp_path / "it's [1]*.parquet")
    assert content(read_tables([path])) == EXPECTED
    assert content(read_frame(frame.astype({"series": "category"}).set_index("at"), TableOptions())) == EXPECTED


def test_a_folder_holds_a_series_per_file_or_parts_of_the_same_ones(tmp_path):
    files = {
        "eu/web.csv": f"time,value\n{T1},1",
        "db.CSV": f"time,value\n{T1},2",
        "january.csv": f"time,load\n{T1},3",
        "later.csv": f"time,load\n{T2},4",
        "x.csv": f"time,cpu\n{T1},5\n{T2},6",
        "y.csv": f"time,cpu\n{T1},7\n{T2},8",
        "README.md": "not a table",
        ".hidden/z.csv": "nor this",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    values = {each.name: each.values.tolist() for each in read_tables([tmp_path]).by_series()}
    assert values == {"eu/web": [1], "db": [2], "load": [3, 4], 'cpu{file="x"}': [5, 6], 'cpu{file="y"}': [7, 8]}


def test_points_that_share_a_time_keep_their_order(read):
    assert read(f"time,value\n{T2},1\n{T1},2\n{T2},3\n{T1},4\n").values.tolist() == [2, 4, 1, 3]


@settings(derandomize=True)
@given(st.text("'=+-@\ta", max_size=5))
def test_escaped_text_is_no_formula_and_comes_back(text):
    assert not escape_formula(text).startswith(tuple("=+-@\t"))
    assert unescape_formula(escape_formula(text)) == text


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.text('ab ,;"|ß', min_size=1).filter(lambda name: name == name.strip()), st.floats(allow_nan=False)
        ),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, separator):
    frame = pd.DataFrame(rows, columns=["series", "value"]).assign(time=lambda frame: T1 + frame.index)
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    frame.to_csv(path, sep=separator, index=False)
    points = read_tables([path], TableOptions(decimal="."))
    assert list(zip([points.names[row] for row in points.series], points.values.tolist(), strict=True)) == rows


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("date,time", "20250301,2025-03-01 09:30:00"),
        ("date,epoch", "20250301,1740821400"),
        ("order,when", "20240101,2025-03-01 09:30:00"),
    ],
)
def test_a_date_of_digits_alone_gives_way_to_a_plain_time(read, header, cells):
    assert read(f"{header},value\n{cells},1\n").times.tolist() == [at("2025-03-01T09:30")]


@pytest.mark.parametrize(
    "table",
    [
        ",result,table,time,value\n0,ok,users,2025-03-01,4\n",
        '{"status": "ok", "resultType": "full", "time": "2025-03-01", "value": 4}\n',
    ],
)
def test_a_table_that_only_shares_a_word_with_an_export_is_a_table(read, table):
    assert content(read(table)) == {"table": [(at("2025-03-01"), 4)]}
