"""The words that the channels for people share."""

import re
from collections.abc import Callable

from detectors.core.durations import format_duration
from detectors.core.timestamps import parse_iso
from detectors.problems.events import TopSeries
from stream_app.notify.messages import Notification

_OUTCOMES = {
    "recovered": "Recovered",
    "new_normal": "Not recovered, but taken as the new normal",
    "retired": "Its series were retired",
    "muted": "Muted",
    "lost": "No longer followed, as Outvote lost its state",
}
_LOOKALIKES = str.maketrans("<>@`*~|", "\u2039\u203a\uff20\u02cb\u2217\u223c\u2223")
# Inside a link, an entity and a URL; and an underscore at the edge of a word, which is emphasis.
_JOINTS = re.compile(r"(?<=\])(?=[(\[:])|(?<=&)(?=#?\w+;)|(?<=:)(?=//)")
_EMPHASIS = re.compile(r"(?<!\w)_+|_+(?!\w)")


def inert(text: str) -> str:
    """One line that no chat reads as a mention, a link or markup. Each has its own escapes, so none is relied on.

    >>> print(inert("<!channel> @here\\nhttp_requests_total"))
    \u2039!channel\u203a \uff20here http_requests_total
    """
    line = "".join(each if each.isprintable() else " " for each in text).translate(_LOOKALIKES)
    return _EMPHASIS.sub(lambda found: "\uff3f" * len(found[0]), _JOINTS.sub("\u200b", line))


def series_line(top: TopSeries, shown: Callable[[str], str] = str) -> str:
    """
    >>> series_line(TopSeries("requests", "dip", 12.0, 101.25, 9.2, rate=True))
    'requests: dip, 12/s where 101.25/s was expected'
    """
    unit, line = "/s" if top.rate else "", f"{shown(top.series)}: {shown(top.kind)}"
    if top.value is not None:
        line += f", {top.value:.6g}{unit}"
        if top.expected is not None:
            line += f" where {top.expected:.6g}{unit} was expected"
    return f"{line}, going by {shown(top.against)}" if top.against else line


def outcome(ended: Notification) -> str:
    length = parse_iso(ended.timestamp) - parse_iso(ended.started)
    return f"{_OUTCOMES.get(ended.reason or '', 'Ended')}, after {format_duration(max(length, 0))}"
