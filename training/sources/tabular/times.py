"""SQL that parses a table's times. An expression here gives milliseconds, or null for a cell that it cannot read."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

from detectors.core.durations import DAY
from detectors.core.errors import OutvoteError
from detectors.core.timestamps import EPOCH_UNITS, TIME_LIMIT, UNIT_BOUNDARIES
from training.sources.tabular.sql import Column, Table, literal

Parser = Callable[[str], str]
"""From the SQL of a cell's text to the SQL of its time."""

SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119, as spreadsheets count

_COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_CLOCKS = (" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_OFFSET = literal(r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?|\d{10}) ?(Z|[+-]\d\d(?::?\d\d)?) *$")
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%b %Y", "%b-%Y", "%a %d %b %Y", "%d/%b/%Y")
_DATES = (
    *(
        mark.join(order)
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *(mark.join(order) for mark in "/.-" for order in (("%Y", "%m", "%d"), ("%Y", "%m"), ("%m", "%Y"))),
    *("%y-%m-%d", "%Y%m%d", "%G-W%V", *_NAMED_MONTHS),
)


def read_times(table: Table, columns: list[Column], time_format: str | None) -> str:
    """The expression for a table's times. Dates that could be read in two ways are refused."""
    if len(columns) == 1 and columns[0].type.startswith(("TIMESTAMP", "DATE")):
        return _milliseconds(columns[0].sql)
    text = " || ' ' || ".join(column.text for column in columns)
    if time_format:
        return _named(time_format)(text)
    sample = [" ".join(cells) for cells in zip(*(table.samples[column] for column in columns), strict=False)]
    numbers = [cell for cell in sample if re.fullmatch(r"-?\d+(\.\d*)?([eE]\+?\d+)?", cell)]
    if 2 * len(numbers) > len(sample) or (numbers and min(map(len, numbers)) >= 10):  # JSON may mix epochs with text
        return _of_numbers(table, text, text if columns[1:] else columns[0].sql, numbers)
    if sample and (clock := re.fullmatch(r"\d{8}[T _-]((?:\d\d){1,3})(Z|[+-]\d{4})?", sample[0])):
        return _with_format(_COMPACT[8 + len(clock[1])], ("",))(rf"regexp_replace({text}, '^(\d{{8}}).', '\1')")
    if table.count_in(sample, _iso("cell"))[0] == len(sample):
        return _iso(text)
    return _of_dates(table, text, sample)


def holding_times(table: Table, columns: Sequence[Column]) -> list[Column]:
    """Those that plainly hold times. Dates of digits alone come last, as order numbers and partitions look the same."""
    samples = {column: sample for column in columns if (sample := table.samples[column][:5])}
    dated = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}([ T,]|$)|\d{4}-\d\d$|1\d{9}(\d{3}){0,3}(\.\d*)?$")

    def compact(cell: str) -> bool:
        return len(cell) >= 8 and _is_compact(cell, _COMPACT.get(len(cell), ""))

    return [column for fits in (dated.match, compact) for column, cells in samples.items() if all(map(fits, cells))]


def _named(time_format: str) -> Parser:
    if time_format in EPOCH_UNITS:
        return lambda cell: _epoch(cell, str(EPOCH_UNITS[time_format]))
    if time_format == "excel":
        seconds = f"try_cast(try_cast(replace({{}}, ',', '.') AS DOUBLE) * {DAY // 1000} AS BIGINT)"
        return lambda cell: _milliseconds(f"try(TIMESTAMP '1899-12-30' + to_seconds({seconds.format(cell)}))")
    if "%" not in time_format:
        raise OutvoteError(
            f"unknown time format {time_format!r}: use s, ms, us, ns, excel, or one like '%d/%m/%Y %H:%M'"
        )
    return _with_format(time_format, _CLOCKS if not re.search("%[HIXTc]", time_format) else ("",))


def _of_numbers(table: Table, text: str, number: str, sample: list[str]) -> str:
    """`number` is the cell as the table holds it, so that a numeric column is not cast to `text` and back."""
    digits = [cell.removesuffix(".0") for cell in sample]
    compact = _COMPACT.get(len(digits[0]))
    if compact and 2 * sum(_is_compact(cell, compact) for cell in digits) > len(digits):
        time = _with_format(compact, ("",))(rf"regexp_replace({text}, '\.0$', '')")
        # A short run of epoch seconds can look like this by chance, but never a whole column.
        if len(digits[0]) < 10 or table.select(f"count({time}) * 2 > count(*)")[0][0]:
            return time
    short = _COMPACT.get(len(digits[0]) + 2, "").replace("%Y", "%y")
    if "%d" in short and all(cell[0] == "2" and _is_compact(cell, short) for cell in digits):
        raise _two_ways(table, sample[0], "a date with a short year", f"'{short}'")
    if all(SERIAL_DAYS[0] < float(cell) < SERIAL_DAYS[1] for cell in sample):
        raise _two_ways(table, sample[0], "a spreadsheet's day number", "excel")
    size = f"abs(try_cast({number} AS DOUBLE))"
    *coarser, finest = EPOCH_UNITS.values()
    cases = (f"WHEN {size} < {round(below)} THEN {unit}" for below, unit in zip(UNIT_BOUNDARIES, coarser, strict=True))
    unit = f"CASE {' '.join(cases)} ELSE {finest} END"
    return f"coalesce({_epoch(number, unit)}, {_iso(text)})"


def _two_ways(table: Table, cell: str, meaning: str, time_format: str) -> OutvoteError:
    return OutvoteError(
        f"{table.origin}: the time {cell} could be {meaning} or seconds since 1970: "
        f"give --time-format {time_format} or --time-format s"
    )


def _is_compact(cell: str, compact: str) -> bool:
    try:
        moment = datetime.strptime(cell, compact)
    except ValueError:
        return False
    return 1900 <= moment.year < 2100 and moment.strftime(compact) == cell


def _of_dates(table: Table, text: str, sample: list[str]) -> str:
    parsers = {"": _iso} | {date: _with_format(date, _CLOCKS) for date in _DATES}

    def best(dates: list[str], cells: list[str]) -> list[str]:
        counts = table.count_in(cells, *(parsers[date]("cell") for date in dates))
        return [date for date, count in zip(dates, counts, strict=True) if count == max(counts)]

    dates = best(list(parsers), sample)
    if 1 < len(dates) < len(parsers):  # one day past the 12th, anywhere in the table, settles it
        days = [day for (day,) in table.select(f"DISTINCT regexp_extract({text}, '[^ T,]+')", "ORDER BY 1") if day]
        first, *others = dates = best(dates, days)
        for other in others:
            if table.count_in(days, f"nullif({parsers[first]('cell')} - {parsers[other]('cell')}, 0)")[0]:
                raise OutvoteError(
                    f"{table.origin}: dates such as {sample[0]!r} could be day-first or month-first: "
                    f"give --time-format '{first}' or --time-format '{other}'"
                )
    return parsers[dates[0]](text)


def _iso(cell: str) -> str:
    tidy = rf"regexp_replace(upper(trim({cell})), ' ([+-]\d\d:?\d\d)$', '\1')"
    return _milliseconds(f"coalesce(try_cast({cell} AS TIMESTAMPTZ), try_cast({tidy} AS TIMESTAMPTZ))")


def _with_format(date: str, clocks: tuple[str, ...]) -> Parser:
    dates = dict.fromkeys(each.removesuffix("%z").rstrip() for each in (date, date.replace("%b", "%B")))
    formats = ", ".join(literal(each + clock) for each in dates for clock in clocks)

    def parse(cell: str) -> str:
        tidy = rf"regexp_replace({cell}, {_OFFSET}, '\1')"
        if len(clocks) > 1 and "," not in date:
            tidy = rf"regexp_replace(regexp_replace({tidy}, '(\d)T(\d)', '\1 \2'), '[,\x{{a0}}\x{{202f}}]', ' ', 'g')"
        # Given %z, DuckDB takes 30 February for a day in March. So an offset is left to the stricter cast.
        untidy = f"try_strptime(trim({tidy}), [{formats}])::VARCHAR || regexp_extract({cell}, {_OFFSET}, 2)"
        return _milliseconds(
            f"coalesce(try_strptime({cell}, [{formats}])::TIMESTAMPTZ, try_cast({untidy} AS TIMESTAMPTZ))"
        )

    return parse


def _epoch(cell: str, unit: str) -> str:
    return _within_limits(f"try_cast(try_cast({cell} AS DOUBLE) * {unit} AS BIGINT)")


def _milliseconds(moment: str) -> str:
    """Rounded to the nearest, as in the stream."""
    return _within_limits(f"try((epoch_us({moment}::TIMESTAMPTZ) / 1000)::BIGINT)")


def _within_limits(time: str) -> str:
    # As a list of one, so that it is worked out once. CASE and nullif would do so each time that they name it.
    return f"list_filter([{time}], lambda t: t > {-TIME_LIMIT} AND t < {TIME_LIMIT})[1]"
