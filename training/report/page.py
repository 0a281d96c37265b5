"""Assembles the page. Users' text enters it only as JSON, which the script shows as text."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.verdicts import Change
from training.evaluation.backtest import Backtest
from training.evaluation.breakdown import break_down
from training.report.columns import COLUMNS, packed_series, points_to_show
from training.report.summary import summarise

if TYPE_CHECKING:
    import pandas as pd

# With these the page stays near 40 MB, and opens in seconds, whatever the input.
MAX_POINTS = 2_000_000
MAX_SERIES = 5_000

# In the order in which they build on one another.
SCRIPTS = ("text.js", "data.js", "scales.js", "painter.js", "panels.js", "chart.js", "tables.js", "main.js")


def write_report(backtest: Backtest, path: str | Path, evaluation: "pd.DataFrame | None" = None) -> None:
    """`evaluation` is what `training.evaluation.metrics.evaluate` gave."""
    try:
        Path(path).write_text(_page(backtest, evaluation), encoding="utf-8")
    except OSError as error:
        raise OutvoteError(f"cannot write the report to {path}: {error.strerror}") from error


def _page(backtest: Backtest, evaluation: "pd.DataFrame | None") -> str:
    points, verdicts = backtest.points, backtest.verdicts
    sizes = np.bincount(points.series, minlength=len(points.names))
    opened = np.bincount(points.series[verdicts.change == Change.OPENED], minlength=len(sizes))
    peaks = np.zeros(len(sizes))
    np.maximum.at(peaks, points.series, verdicts.score)
    chosen = np.lexsort((-peaks, sizes == 0))[:MAX_SERIES]
    names, allowance = {points.names[number] for number in chosen}, _allowance(sizes[chosen])

    series, blobs = [], []
    for breakdown in (breakdown for breakdown in break_down(backtest) if breakdown.series.name in names):
        shown = points_to_show(breakdown, allowance)
        series.append(summarise(breakdown) | {"shown": len(shown)})
        blobs.append(f'<script type="application/octet-stream">{packed_series(breakdown, shown)}</script>')
    report = {
        "start": int(points.times[0]),
        "end": int(points.times[-1]),
        "points": len(points),
        "seriesCount": int(np.count_nonzero(sizes)),
        "incidents": int(opened.sum()),
        "inSample": backtest.in_sample,
        "labelled": points.labels is not None,
        "evaluation": None if evaluation is None else evaluation.reset_index().to_dict("records"),
        "columns": COLUMNS,
        "series": series,
    }
    style, script = _asset("report.css"), "\n".join(map(_asset, SCRIPTS))
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    return Template(_asset("report.html")).substitute(
        policy=policy, style=style, script=script, report=_inert_json(report), blobs="\n".join(blobs)
    )


def _allowance(sizes: np.ndarray) -> int:
    """The most points that any one series may show. Short series leave the rest of their share to long ones."""
    sizes = np.sort(sizes)
    shares = (MAX_POINTS - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)
    return int(shares.max())


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _inert_json(content: Any) -> str:
    """With no `<`, nothing in it can end its element."""
    return msgspec.json.encode(content).decode().replace("<", r"\u003c")
