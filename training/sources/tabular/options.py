"""Options for reading a table, which override what is inferred from it."""

import logging
from dataclasses import dataclass

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOptions:
    time_column: tuple[str, ...] = ()  # several are read as one, with spaces between
    series_column: tuple[str, ...] = ()
    value_column: tuple[str, ...] = ()
    label_column: str | None = None
    series_name: str | None = None  # for a table of one series
    sheet: tuple[str, ...] = ()  # of a workbook
    time_format: str | None = None
    input_timezone: str = "UTC"  # of times that name none
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        Rule(timezone=self.input_timezone)  # refuses an unknown zone
        if self.decimal not in (None, ".", ","):
            raise OutvoteError(f"the decimal mark is '.' or ',', not {self.decimal!r}")

    def report_bad(self, problem: str) -> None:
        if not self.skip_bad_rows:
            raise OutvoteError(f"{problem}. Put it right, or give --skip-bad-rows")
        log.warning("Skipped: %s", problem)
