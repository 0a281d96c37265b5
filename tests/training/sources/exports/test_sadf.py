import pytest

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import at, values

HEAD, ROW = "# hostname;interval;timestamp;", "db2;60;2025-07-01 06:00:00 UTC;"
RESTART = "db2;-1;2025-07-01 05:59:00 UTC;LINUX-RESTART\t(2 CPU)\n"
ACTIVITIES = {
    "CPU;%user;%idle": ["-1;1.50;98.50", "0;2.50;97.50"],
    "INTR;CPU*": ["sum;9.00;4.00;5.00", "24;3.00;1.00;2.00"],
    "runq-sz;ldavg-1": ["1;0.25"],
    "DEV;tps;%util": ["sda;3.00;4.00", "dm-0;5.00;6.00"],
    "IFACE;rxkB/s;%ifutil": ["lo;7.00;0.00", "eth0;8.00;0.50"],
    "IFACE;rxerr/s;txfifo/s": ["lo;0.00;0.00", "eth0;1.00;2.00"],
    "call/s;retrans/s": ["1.00;2.00"],
    "atmptf/s;retrans/s": ["3.00;4.00"],
}
SECTIONS = "".join(f"{HEAD}{head}\n" + "".join(f"{ROW}{row}\n" for row in rows) for head, rows in ACTIVITIES.items())
HORIZONTAL = (
    HEAD
    + ";".join(head + "[...]" * (len(rows) > 1) for head, rows in ACTIVITIES.items())
    + f"\n{ROW}"
    + ";".join(row for rows in ACTIVITIES.values() for row in rows)
)


def test_each_section_has_its_own_columns_and_items(read):
    found = values(read(SECTIONS))
    assert len(found) == 28
    assert (
        found.items()
        >= {
            '%user{CPU="all",hostname="db2"}': [1.5],
            '%idle{CPU="0",hostname="db2"}': [97.5],
            'intr/s{CPU="1",INTR="24",hostname="db2"}': [2],
            'runq-sz{hostname="db2"}': [1],
            'tps{DEV="dm-0",hostname="db2"}': [5],
            'rxkB/s{IFACE="lo",hostname="db2"}': [7],
            'nfs_retrans/s{hostname="db2"}': [2],
            'retrans/s{hostname="db2"}': [4],
        }.items()
    )


@pytest.mark.parametrize(
    "text",
    [
        HORIZONTAL,
        RESTART + SECTIONS.replace("\n#", f"\n{RESTART}{ROW}COM a note\n#"),
        SECTIONS.replace(".", ","),
        SECTIONS + f"{HEAD}manufact;product;BUS;idvendor;idprod;maxpower\n{ROW}1;8087;24;0;;\n",
    ],
    ids=["-h", "restarts and comments", "decimal commas", "USB devices"],
)
def test_variants_give_the_same_points(read, text):
    assert values(read(text)) == values(read(SECTIONS))


def test_a_single_item_of_a_horizontal_line_does_not_name_what_follows(read):
    found = values(read(f"{HEAD}CPU;%idle;runq-sz\n{ROW}-1;90.00;2\n"))
    assert found == {'%idle{CPU="all",hostname="db2"}': [90], 'runq-sz{hostname="db2"}': [2]}


@pytest.mark.parametrize(
    "time", ["2025-07-01 06:00:00 UTC", "1751349600", "2025-07-01 08:00:00", "2025-07-01 08:00:00 CET"]
)
def test_times_in_utc_as_epochs_and_local(read, time):
    points = read(f"{HEAD}proc/s\ndb2;60;{time};1.00\n", input_timezone="Europe/Paris")
    assert points.times.tolist() == [at("2025-07-01T06:00")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SECTIONS.replace("UTC", "JST"), r"local times \(JST\): give --input-timezone"),
        (SECTIONS + ROW + "1.00\n", "line 22: it does not have the cells"),
        (HORIZONTAL.replace("dm-0", "mystery"), "line 2: it is not clear where each activity's cells end.* -h"),
        ("db2\t60\t2025-07-01 06:00:00 UTC\tall\t%user\t1.50\n", "run sadf with -d"),
        ('{"sysstat": {"hosts": []}}', "run sadf with -d"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, text, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(text)
