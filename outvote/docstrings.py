"""The parts of their docstrings that the functions of the Python API share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

BACKTEST = """
What to fit on (at most one; with none, the result is in-sample):
    history: A frame of earlier points to fit on.
    split: The share of each series to fit on. The rest is scored, and 0 fits nothing.
    models: The result of `fit`, to use in place of fitting.
"""
COMMON = """
The data:
    frame: A long or wide DataFrame, or a Series. The times may be its index.
    labels: Known incidents: a frame or a file with the columns series, start and end.

How to read it (by default, inferred from the frame):
    time_column: The column of times, or a date column and a time column.
    series_column: The column or columns that tell series apart.
    value_column: The column or columns of values.
    label_column: The column that is 1 during known incidents.
    series_name: What to call a frame's only series.
    time_format: A strptime format such as "%d/%m/%Y %H:%M", or "s", "ms", "us", "ns" or "excel".
    input_timezone: The zone of times that name none.
    decimal: The decimal mark of numbers that are text: "." or ",".
    encoding: The encoding of a `labels` file.
    sheet: The sheets of a `labels` workbook. By default, all that hold ranges.
    skip_bad_rows: Log the rows that cannot be read, and go on without them.

Fitting:
    trials: The tuning budget for each series with labels. 0 turns tuning off.
    seed: The seed for tuning.
    jobs: The most processes. None is one per core, within a memory budget.
    dask: The address of a Dask scheduler to fit on.

Detection, for every series (None leaves the choice to `rules`, and then to the default):
    members: The members that vote, as a list or with commas. "default" and "full" name sets of them.
    vote: How the members' scores are combined.
    share: With the "share" vote, the share of members that must say yes.
    false_alert_every: Sensitivity, as the time between false alerts on one series, such as "30d".
    direction: Which deviations count.
    min_absolute: The least distance from the expected value that counts, in the series' units.
    min_relative: The least distance that counts, as a share of the expected value.
    type: "counter" scores a cumulative count as a rate, and "auto" decides for each series.
    timezone: The zone whose clock the daily and weekly seasons follow.
    group: Take all the series as one group of this name, as for a wide table of sensors.
    holidays: A code such as "US" or "DE-BY", a file of dates, or a list of those and of dates.

Detection, for some series:
    rules: A list of `Rule`. Each field comes from the first matching rule that sets it.
    mutes: A list of `Mute`. Their points raise nothing and are not learned.

Bad input raises `OutvoteError`.
"""


def documented(*sections: str) -> Callable[[_Function], _Function]:
    """Append the descriptions of shared parameters to a function's docstring."""

    def append(function: _Function) -> _Function:
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n" + "".join(sections)
        return function

    return append
