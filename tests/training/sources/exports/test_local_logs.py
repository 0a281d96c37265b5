"""Performance Monitor and dstat, which write local times and name the zone once."""

import numpy as np
import pytest

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import at, content

QUEUE, IDLE = r"\\SQL3\PhysicalDisk(0 C:)\Avg. Disk Queue Length", r"\\SQL3\Processor(_Total)\% Idle Time"
BERLIN = " (W. Europe Standard Time)(-60)"


def perfmon(zone, *times):
    return f'"(PDH-CSV 4.0){zone}","{QUEUE}"\r\n' + "".join(f'"{time}","1"\r\n' for time in times)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_perfmon_with_blank_cells_a_description_and_typeperfs_last_words(read, separator):
    rows = [
        ["(PDH-CSV 4.0) (India Standard Time)(-330)", QUEUE, IDLE, "Made from the template, by default"],
        ["03/04/2025 10:00:00.250", " ", "97.5", "Made from the template, by default"],
        ["03/04/2025 10:00:15.250", "2.5e-003", "96", ""],
    ]
    lines = [separator.join(f'"{cell}"' for cell in row) for row in rows]
    found = content(read("\r\n".join(["", *lines, "Exiting, please wait...", "The command completed successfully."])))
    first, second = at("2025-03-04T04:30:00.250"), at("2025-03-04T04:30:15.250")
    np.testing.assert_equal(found, {QUEUE: [(first, np.nan), (second, 0.0025)], IDLE: [(first, 97.5), (second, 96)]})


@pytest.mark.parametrize(("zone", "utc"), [(BERLIN, "09:00"), ("", "01:00"), (" (", "01:00"), (" (UTC)(0)", "10:00")])
def test_perfmons_bias_goes_before_the_flag(read, zone, utc):
    points = read(perfmon(zone, "01/02/2025 10:00:00.000"), input_timezone="Asia/Tokyo")
    assert points.times.tolist() == [at(f"2025-01-02T{utc}")]


@pytest.mark.parametrize("flag", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize(
    ("zone", "day", "clocks", "minutes"),
    [
        (BERLIN, "03/30/2025", ["01:00", "01:30", "03:00", "03:30"], [0, 30, 60, 90]),
        (" (W. Europe Daylight Time)(-120)", "10/26/2025", ["02:00", "02:30", "02:00", "02:30"], [0, 30, 60, 90]),
        (BERLIN, "03/12/2025", ["01:00", "01:30", "03:00", "03:30"], [0, 30, 120, 150]),
    ],
    ids=["spring", "autumn", "a gap on another day"],
)
def test_a_log_is_followed_across_a_change_of_the_clock(read, flag, zone, day, clocks, minutes):
    times = read(perfmon(zone, *(f"{day} {clock}:00.000" for clock in clocks)), input_timezone=flag).times
    assert (times % 86_400_000 // 60_000).tolist() == minutes


def dstat(date, groups, columns, *rows, title='"Dstat 0.7.4 CSV output"\n"Author:","A",,,,"URL:","none"\n'):
    details = f'"Host:","app4",,,,"User:","root"\n"Cmdline:","dstat -C 0,total",,,,"Date:","{date}"\n'
    return title + details + "\n".join([groups, columns, *rows]) + "\n"


@pytest.mark.parametrize(
    "days", [("31-12", "01-01"), ("Dec-31", "Jan-01"), ("12-31", "01-01"), ("2024-12-31", "2025-01-01")]
)
def test_dstat_takes_the_year_and_the_zone_from_its_header(read, days):
    rows = f"{days[0]} 23:59:30,1", f"{days[1]} 00:00:30,2"
    points = read(dstat("31 Dec 2024 23:59:30 JST", '"system","load avg"', '"time","1m"', *rows))
    assert content(points) == {
        'load avg:1m{host="app4"}': [(at("2024-12-31T14:59:30"), 1), (at("2024-12-31T15:00:30"), 2)]
    }


def test_each_run_of_dool_has_its_own_columns(read):
    first = dstat(
        "29 Feb 2024 10:00:00 UTC",
        '"system","dsk/sda",,"io/total",,"most expensive","system",',
        '"time","dsk/sda:read","dsk/sda:writ","read","writ","cpu process","int","csw"',
        "Feb-29 10:00:00,1,2,3,4,java / 5%,6,7",
        title='"dool 1.3.8 CSV output"\n',
    )
    second = dstat("01 Mar 2024 00:00:00 CST", '"epoch","system"', '"epoch","int"', "1709251200.25,8", title="\n\n")
    found = {name.removesuffix('{host="app4"}'): points for name, points in content(read(first + second)).items()}
    assert list(found) == ["dsk/sda:read", "dsk/sda:writ", "io/total:read", "io/total:writ", "system:csw", "system:int"]
    assert found["system:int"] == [(at("2024-02-29T10:00"), 6), (at("2024-03-01T00:00:00.25"), 8)]


def test_a_zone_that_reads_two_ways_needs_a_flag(read):
    text = dstat("05 Jan 2025 08:00:00 CST", '"system","swap"', '"time","used"', "05-01 08:00:00,1")
    with pytest.raises(OutvoteError, match=r"CST, which could be the time of .*Asia/.*--input-timezone"):
        read(text)
    assert read(text, input_timezone="Asia/Shanghai").times.tolist() == [at("2025-01-05T00:00")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (dstat("05 Jan 2025 08:00:00 UTC", '"swap"', '"used"', "1"), "no times: run dstat or dool with --time"),
        (dstat("", '"system","swap"', '"time","used"', "05-01 08:00:00,1"), "no year"),
        (perfmon(BERLIN, "01/02/2025 10:00:00.000", "31/02/2025 10:00:00.000"), "line 3.*'31/02/2025.* is not a time"),
        (perfmon(BERLIN, "45700.5"), "line 2.* is not a time"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, text, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(text)
