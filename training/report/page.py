"""Assembles the page. Users' text enters it only as JSON, which the script shows as text."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from detectors.core.errors import OutvoteError
from detectors.core.rules import Paging
from detectors.core.timestamps import parse_iso
from detectors.core.verdicts import Change
from detectors.problems.record import ProblemRecord
from training.evaluation.backtest import Backtest
from training.evaluation.breakdown import break_down
from training.evaluation.problems import correlate
from training.report.bundle import asset, script_of, style_of
from training.report.columns import COLUMNS, packed_series
from training.report.summary import judged, summarise
from training.report.thinning import thinned
from training.report.timeline import affected_groups, lanes_of, places_of

# With these the page stays near 40 MB, and opens in seconds, whatever the input.
MAX_POINTS = 2_000_000
MAX_SERIES = 5_000
MAX_PROBLEMS = 2_000
MAX_GROUPS = 200  # of a problem

# In the order in which they build on one another.
SCRIPTS = ("unpacking.js", "address.js", "findings.js", "views.js", "main.js")


def write_report(
    backtest: Backtest,
    path: str | Path,
    evaluation: pd.DataFrame | None = None,
    problems: Iterable[ProblemRecord] | None = None,
) -> None:
    """`evaluation` is what `evaluate` gave. Without `problems`, they are found with the default paging."""
    page = _page(backtest, evaluation, _in_order(correlate(backtest, Paging())[1] if problems is None else problems))
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise OutvoteError(f"cannot write the report to {path}: {error.strerror}") from error


def _page(backtest: Backtest, evaluation: pd.DataFrame | None, problems: list[ProblemRecord]) -> str:
    points, verdicts = backtest.points, backtest.verdicts
    sizes = np.bincount(points.series, minlength=len(points.names))
    opened = np.bincount(points.series[verdicts.change == Change.OPENED], minlength=len(sizes))
    peaks = np.zeros(len(sizes))
    np.maximum.at(peaks, points.series, verdicts.score)
    chosen = np.lexsort((-peaks, sizes == 0))[:MAX_SERIES]
    names, allowance = {points.names[number] for number in chosen}, _allowance(sizes[chosen])

    kept, problems_of = problems[:MAX_PROBLEMS], defaultdict(list)
    for number, record in enumerate(kept):
        for each in record.series:
            problems_of[each.worst.series].append(number)

    series, blobs = [], []
    for breakdown in (breakdown for breakdown in break_down(backtest) if breakdown.series.name in names):
        own, judgement = breakdown.verdicts, judged(breakdown)
        shown = thinned(np.arange(len(own)), own.value, own.score, allowance)
        more = {"shown": len(shown), "problems": problems_of[breakdown.series.name]}
        series.append(summarise(breakdown, judgement) | more)
        blobs.append(f'<script type="application/octet-stream">{packed_series(breakdown, shown, judgement)}</script>')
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
        "problemCount": len(problems),
        "problems": [{"course": each.events, "groups": affected_groups(each)[:MAX_GROUPS]} for each in kept],
        "lanes": lanes_of(((each.latest, places_of(each)) for each in kept), int(points.times[-1])),
    }
    style, script = style_of(__package__, "report.css"), script_of(__package__, *SCRIPTS)
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    return Template(asset(__package__, "report.html")).substitute(
        policy=policy, style=style, script=script, report=_inert_json(report), blobs="\n".join(blobs)
    )


def _in_order(problems: Iterable[ProblemRecord]) -> list[ProblemRecord]:
    """Pages first. One that was merged lives on in another."""
    whole = (each for each in problems if each.latest.reason != "merged")
    return sorted(whole, key=lambda each: (each.latest.severity != "page", parse_iso(each.latest.started)))


def _allowance(sizes: np.ndarray) -> int:
    """The most points that any one series may show. Short series leave the rest of their share to long ones."""
    sizes = np.sort(sizes)
    shares = (MAX_POINTS - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)
    return int(shares.max())


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _inert_json(content: Any) -> str:
    """With no `<`, nothing in it can end its element."""
    return msgspec.json.encode(content).decode().replace("<", r"\u003c")
