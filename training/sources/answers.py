"""Files of holidays, and of mutes and feedback."""

from dataclasses import replace
from pathlib import Path

import msgspec

from detectors.answers.given import Answer
from detectors.core.errors import OutvoteError
from detectors.core.holidays import REGION, check_holidays
from detectors.core.rules import Rule
from detectors.core.timestamps import to_datetime

MOST_BYTES = 64 << 20


def read_answers(path: Path) -> list[Answer]:
    """As `outvote mute --json` and `outvote feedback --json` list them."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise OutvoteError(f"it is larger than {MOST_BYTES >> 20} MB")
        read = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=list[Answer] | Answer)
        return read if isinstance(read, list) else [read]
    except (OSError, ValueError, msgspec.DecodeError, OutvoteError) as error:
        raise OutvoteError(f"cannot read mutes or feedback from {path}: {error}") from None


def with_holidays_read(rule: Rule, folder: Path = Path()) -> Rule:
    """With the dates of each file in place of its name, which is taken from `folder`."""
    if rule.holidays is None:
        return rule
    entries = tuple(each for entry in rule.holiday_entries for each in _expanded(entry, folder))
    check_holidays(entries)
    return replace(rule, holidays=entries)


def _expanded(entry: str, folder: Path) -> list[str]:
    if REGION.fullmatch(entry) or not (Path(entry).suffix or (folder / entry).is_file()):
        return [entry]
    from training.sources.labels import read_dates

    return [to_datetime(time).date().isoformat() for time in read_dates(folder / entry)]
