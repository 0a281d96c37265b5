"""sysstat's `sadf -d`: a section for each activity, or with -h all of them on one line.

# hostname;interval;timestamp;CPU;%user;%nice;%system;%iowait;%steal;%idle
web1;600;2026-06-01 08:00:00 UTC;-1;2.45;0.00;0.50;0.00;0.00;97.05
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from detectors.core.errors import OutvoteError
from detectors.core.names import series_name
from detectors.core.points import Points
from training.sources.exports.base import Export, File, trimmed
from training.sources.exports.rows import Field, Fields, Row, read_rows

_HEADER = r'^"?# ?hostname'
_REPEATED = "[...]"  # ends an activity that -h writes once for each of its items
_PER_CPU = "CPU*"  # stands for a cell for all processors, and one for each
_TEXT = ("manufact", "product", "idvendor", "idprod", "maxpower", "status")  # of USB devices and batteries
# The last columns of the activities that have items. With -h and a single item, nothing else marks their end.
_LAST = (
    *("%idle", "%util", "%ifutil", "txfifo/s", "ovrun/s", "blg_len", "MHz", "wghMHz", "drpm", "%temp", "%in"),
    *("%Iused", "fch_txw/s", "intr/s", "status", _PER_CPU),
)
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_DISK = re.compile(r"([shv]|xv)d[a-z]+\d*|(nvme|dm-|md|loop|sr|dev|mmcblk|z?ram|[nr]bd|drbd)\d.*")
_INTERFACE = re.compile(r"lo|(eth|en|em|wl|br|bond|docker|veth|virbr|tun|tap|ib).*")


@dataclass
class _Activity:
    keys: list[str] = field(default_factory=list)  # columns that name an item, such as CPU or IFACE
    columns: list[str] = field(default_factory=list)
    repeated: bool = False


@dataclass(frozen=True)
class _Layout:
    """Where a row has its items' names and its values."""

    keys: list[int]
    values: list[int]
    fields: Fields


def read(file: File) -> Points:
    return read_rows(file, _rows(file), file.options.time_format)


def _rows(file: File) -> Iterator[Row]:
    activities = None
    for line, row in file.rows(_HEADER):
        cells = trimmed(row)
        if cells[0].startswith("#"):
            activities, layouts, keys = _activities(cells[3:]), dict[tuple[object, ...], _Layout](), [0]
        elif activities and not "".join(cells[3:4]).startswith(("LINUX-RESTART", "COM ")):
            layout = layouts.get(_identity(cells, keys))
            if layout is None and (layout := _lay_out(activities, cells)):
                keys = layout.keys
                layouts[_identity(cells, keys)] = layout
            if layout:
                yield line, layout.fields, _time(file, cells[2]), [cells[place] for place in layout.values]
            elif len(activities) > 1:
                file.options.report_bad(
                    f"{file.origin}, line {line}: it is not clear where each activity's cells end, "
                    "which sadf says only without -h"
                )
            else:
                file.options.report_bad(f"{file.origin}, line {line}: it does not have the cells that its header names")


def _identity(cells: list[str], keys: list[int]) -> tuple[object, ...]:
    return len(cells), *[cells[place] for place in keys if place < len(cells)]


def _activities(header: list[str]) -> list[_Activity]:
    activities = [_Activity()]
    for cell in header:
        name = cell.removesuffix(_REPEATED)
        is_key = name.isalpha() and name.isupper()
        if is_key and activities[-1].columns and name != "BUS":
            activities.append(_Activity())
        (activities[-1].keys if is_key else activities[-1].columns).append(name)
        activities[-1].repeated = name != cell
        if name != cell or name in _LAST:
            activities.append(_Activity())
    return [] if header[:1] == ["manufact"] else [each for each in activities if each.columns]  # USB has no numbers


def _lay_out(activities: list[_Activity], cells: list[str]) -> _Layout | None:
    keys, values, fields, place = [0], [], [], 3
    for activity, following in zip(activities, [*activities[1:], _Activity()], strict=True):
        columns = _columns(activity, cells[place + len(activity.keys) :])
        width = len(activity.keys) + len(columns)
        first, seen = cells[place : place + width], set[str]()
        before_interfaces = activity.keys == ["DEV"] and following.keys == ["IFACE"]  # whose cells look the same
        while len(item := cells[place : place + width]) == width:
            if seen and (item[0] in seen or not _is_another(activity, first, item)):
                break
            if seen and before_interfaces and not _DISK.fullmatch(item[0]):
                if not _INTERFACE.fullmatch(item[0]):
                    return None
                break
            labels = {"hostname": cells[0], **dict(zip(activity.keys, item, strict=False))}
            if labels.get("CPU") == "-1":
                labels["CPU"] = "all"
            keys += range(place, place + len(activity.keys))
            for at, (column, name, own) in enumerate(columns, place + len(activity.keys)):
                if column not in _TEXT:
                    values.append(at)
                    fields.append(Field(column, series_name(name, labels | own)))
            seen.add(item[0])
            place += width
        if not seen:
            return None
    return _Layout(keys, values, tuple(fields)) if place == len(cells) else None


def _columns(activity: _Activity, cells: list[str]) -> list[tuple[str, str, dict[str, str]]]:
    """Each value's column, metric and labels of its own."""
    if activity.columns == [_PER_CPU]:
        count = next((place for place, cell in enumerate(cells) if not _DECIMAL.fullmatch(cell)), len(cells))
        return [("intr/s", "intr/s", {"CPU": str(cpu)}) for cpu in ["all", *range(count - 1)]]
    # NFS and TCP both have a retrans/s.
    pairs = zip(["", *activity.columns], activity.columns, strict=False)
    return [(name, f"nfs_{name}" if (before, name) == ("call/s", "retrans/s") else name, {}) for before, name in pairs]


def _is_another(activity: _Activity, first: list[str], item: list[str]) -> bool:
    """Whether cells from -h look like one more item of the activity. Only interrupts mix numbers and names."""
    numbered = activity.keys != ["INTR"] and first[0].lstrip("-").isdigit()
    decimals = [[bool(_DECIMAL.fullmatch(cell)) for cell in cells] for cells in (first, item)]
    return activity.repeated and decimals[0] == decimals[1] and (item[0].isdigit() or not numbered)


def _time(file: File, cell: str) -> str:
    local, _, zone = cell.rpartition(" ")
    if zone == "UTC":
        return f"{local}Z"
    if zone.isalpha() and len(zone) > 2 and ":" in local:
        if file.options.input_timezone == "UTC":
            raise OutvoteError(f"{file.origin} has local times ({zone}): give --input-timezone, or run sadf without -T")
        return local
    return cell


def _refuse(file: File) -> Points:
    raise OutvoteError(f"{file.origin} is sadf's output in a form that is not read: run sadf with -d")


CSV = Export("sadf's output", rf'{_HEADER}"?[;,\t|] ?"?interval"?[;,\t|] ?"?timestamp', read)
TSV = Export("sadf's output", r"\A\S+\t-?\d+\t[^\t\n]+ UTC\t(LINUX-RESTART|\S+\t\S*[%/]\S*\t[\d.,]+$)", _refuse)
JSON = Export("sadf's output", r'\A\s*\{\s*"sysstat"\s*:\s*\{', _refuse)
