"""Excel and OpenDocument workbooks. Each sheet becomes CSV, and is then read as any other text is."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from detectors.core.errors import OutvoteError
from training.sources.exports.base import File, plain_spaces
from training.sources.tabular.sql import NotATable

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
LARGEST = 128 << 20  # bytes


def open_sheets(file: File, stream: BinaryIO) -> Iterator[File]:
    """The sheets that --sheet names, or else the visible ones. Where there are several, each names its own series."""
    if file.path.write_bytes(stream.read(LARGEST + 1)) > LARGEST:
        raise OutvoteError(f"{file.origin} is a workbook of over {LARGEST >> 20} MiB: save it as CSV")
    options = file.options
    request = {"path": str(file.path), "wanted": options.sheet}
    request |= {"decimal": options.decimal or "", "time_format": options.time_format or ""}
    converter = [sys.executable, "-P", str(Path(__file__).with_name("sheets.py"))]
    done = subprocess.run(converter, input=json.dumps(request), capture_output=True, text=True)
    if done.returncode:
        cause = done.stdout.strip() or "is damaged, or needs more memory than a workbook may take: save it as CSV"
        raise OutvoteError(f"{file.origin} {cause}")
    sheets = json.loads(done.stdout)
    if not sheets:
        raise NotATable(f"{file.origin} is empty")
    for name, written in sheets.items():
        path, stem = Path(written), plain_spaces(name) if len(sheets) > 1 or options.sheet else file.stem
        path.write_text(plain_spaces(path.read_text(encoding="utf-8")), encoding="utf-8")
        yield replace(file, path=path, origin=f"{file.origin}, sheet {name!r}", stem=stem, sheet=True)
