"""A message, a table and `--since` read a timestamp alike."""

import pandas as pd
import pytest

from detectors.core.errors import OutvoteError
from outvote.selection import Selection
from stream_app.formats import Reason
from tests.stream_app.formats.writers import decode, lines
from training.sources.tabular.options import TableOptions
from training.sources.tabular.tables import read_frame

NEW_YEAR = 1_767_225_600_000
END_OF_2261 = 9_214_646_400_000
REFUSED = None


def in_a_message(text):
    points, decoded = decode("outvote", lines([{"series": "a", "timestamp": text, "value": 1}]))
    assert [reject.reason for reject in decoded.rejects] == ([] if points else [Reason.TIMESTAMP])
    return points[0][1] if points else REFUSED


def in_a_table(text):
    try:
        return read_frame(pd.DataFrame({"time": [text], "value": [1]}), TableOptions()).times[0]
    except OutvoteError as error:
        assert "is not a time" in str(error)
        return REFUSED


def in_a_flag(text):
    try:
        return Selection(since=text).span("UTC")[0]
    except OutvoteError as error:
        assert f"{text!r} is not" in str(error)
        return REFUSED


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("1767225600", NEW_YEAR),
        ("1767225600123", NEW_YEAR + 123),
        ("1767225600123600", NEW_YEAR + 124),
        ("1767225600123400000", NEW_YEAR + 123),
        ("1701011200000", 1_701_011_200_000),  # also a compact ISO text of the year 1701
        ("2026-01-01", NEW_YEAR),
        ("2026-01-01 00:00:00", NEW_YEAR),
        ("2026-01-01t00:00:00z", NEW_YEAR),
        ("2026-01-01T05:30:00.1236+05:30", NEW_YEAR + 124),
        ("1949-01-01T00:00:00Z", -662_688_000_000),
        ("1678-01-01T00:00:00Z", -9_214_560_000_000),
        ("2261-12-31T23:59:59.999Z", END_OF_2261 - 1),
        *((str((END_OF_2261 - 1000) * 10**zeros // 1000), END_OF_2261 - 1000) for zeros in (0, 3, 6, 9)),
        *((str(END_OF_2261 * 10**zeros // 1000), REFUSED) for zeros in (0, 3, 6, 9)),
        ("1677-12-31T00:00:00Z", REFUSED),
        ("2262-01-01T00:00:00Z", REFUSED),
        ("0001-01-01T00:00:00+01:00", REFUSED),
        ("9999-12-31T23:59:59Z", REFUSED),
        ("2026-02-30T00:00:00Z", REFUSED),
        ("soon", REFUSED),
    ],
)
def test_every_reader_gives_the_same_time_and_has_the_same_limits(text, time):
    assert (in_a_message(text), in_a_table(text), in_a_flag(text)) == (time, time, time)


def test_eight_digits_in_a_flag_are_a_date_in_the_given_zone():
    assert Selection(since="20260101").span("Europe/Berlin") == (NEW_YEAR - 3_600_000, None)


@pytest.mark.parametrize("text", ["9999-12-31", "9999999999", "99999w"])
def test_a_flag_outside_the_limits_is_told_them(text):
    with pytest.raises(OutvoteError, match=f"'{text}' is not between the years 1678 and 2261"):
        Selection(until=text).span("UTC")
