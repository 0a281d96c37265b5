"""Points from files, folders and standard input."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from detectors.core.errors import OutvoteError
from detectors.core.names import canonical_name, split_name
from detectors.core.points import Points
from training.sources.exports.base import UNNAMED, File
from training.sources.merging import in_time_order, merge
from training.sources.opening import export_of, file_at, open_path, open_table
from training.sources.tabular.options import TableOptions
from training.sources.tabular.sql import Database, NotATable, database, explained
from training.sources.tabular.tables import Part, read_table

_TABLES = "csv|tsv|parquet|jsonl|ndjson"
_PERHAPS = "json|xlsx|xlsm|xlsb|xls|ods"  # in a folder, these are as often settings and notes
_SUFFIX = re.compile(rf"\.(?:{_TABLES}|(?P<perhaps>{_PERHAPS}))(\.(gz|bz2|xz))?$", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)(\.|~\$)")  # Excel locks an open workbook with a file named ~$...
log = logging.getLogger(__name__)


def read_tables(paths: Iterable[str | Path], options: TableOptions | None = None) -> Points:
    """The points of files, folders and `-`, in time order. Points that share a time keep the files' order."""
    return in_time_order(read_unsorted(paths, options or TableOptions()))


def read_unsorted(paths: Iterable[str | Path], options: TableOptions) -> Points:
    parts: list[Part] = []
    with database(options.input_timezone) as opened:
        for file, optional in _find_files(opened, paths, options):
            try:
                with explained(f"cannot read {file.origin}"):
                    parts.append(_read_file(file, optional))
            except NotATable as error:
                if not optional:
                    raise
                log.warning("Skipped: %s", error)
                continue
            if len(parts) == 1 or parts[-1].layout != parts[-2].layout:
                log.info("%s: %s", file.origin, parts[-1].layout)
    if not parts:
        raise OutvoteError("none of the files holds points")
    points = _kept_apart(parts, "file")
    if not len(points):
        raise OutvoteError(f"{file.origin} has no rows below its header")
    return points


def _find_files(opened: Database, paths: Iterable[str | Path], options: TableOptions) -> Iterator[tuple[File, bool]]:
    """Each file, and whether it may hold something other than points."""
    for path in map(Path, paths):
        if not path.is_dir():
            suffix = _SUFFIX.search(path.name)
            yield file_at(opened, path, path.name[: suffix.start()] if suffix else path.stem, options), False
            continue
        inside = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        names = [file.as_posix() for file in inside if not _HIDDEN.search(file.as_posix())]
        if not (suffixes := {name: found for name in names if (found := _SUFFIX.search(name))}):
            raise OutvoteError(f"the folder {path} holds no .csv, .tsv, .parquet, .jsonl, .json or workbook file")
        for name, found in suffixes.items():
            yield file_at(opened, path / name, name[: found.start()], options), bool(found["perhaps"])


def _read_file(file: File, optional: bool) -> Part:
    parts, others = [], []
    for each in open_path(file):
        try:
            parts.append(_read(each, optional))
        except NotATable as error:
            others.append(str(error))
    if not parts:
        raise NotATable(". ".join(others))
    for cause in others:
        log.warning("Skipped: %s", cause)
    if len(parts) == 1:
        return replace(parts[0], stem=file.stem)
    if file.options.series_name:
        raise OutvoteError(f"--series-name is for one series, and {file.origin} has several sheets: give --sheet")
    points = _kept_apart(parts, "sheet")
    layout = "; ".join(f"sheet {part.stem} ({part.layout})" for part in parts)
    return Part(points, layout, file.stem, points.names if any(part.unqualified for part in parts) else [])


def _read(file: File, optional: bool) -> Part:
    if export := export_of(file):
        if file.options.time_column or file.options.label_column:
            log.warning("%s is %s, to which --time-column and --label-column do not apply", file.origin, export.title)
        points = export.read(file)
        unqualified = [name for name in points.names if split_name(name)[0] in (name, UNNAMED) or export.unqualified]
        return Part(points, export.title, file.stem, unqualified)
    if optional and not file.sheet:
        raise NotATable(f"{file.origin} is no known tool's export. If it is a table, give the file itself")
    part = read_table(open_table(file), file.options, file.stem)
    # Another workbook may have a sheet of the same name.
    return replace(part, unqualified=[file.stem]) if file.sheet and part.points.names == [file.stem] else part


def _kept_apart(parts: list[Part], label: str) -> Points:
    """Parts with the same columns continue each other, unless they cover the same time and so are other series."""
    spans: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for part in parts:
        if part.unqualified and len(part.points):
            span = int(part.points.times.min()), int(part.points.times.max())
            for name in set(part.unqualified):
                spans[name].append(span)
    shared = {
        name
        for name, each in spans.items()
        if any(2 * (end - start) > stop - start for (_, end), (start, stop) in pairwise(sorted(each)))
    }

    def renamed(part: Part) -> Points:
        names = [canonical_name(name, {label: part.stem}) if name in shared else name for name in part.points.names]
        return replace(part.points, names=names)

    return merge([renamed(part) for part in parts])
