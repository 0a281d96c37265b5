"""What a backtest found, for a person or a program."""

import json
from typing import TYPE_CHECKING, Any, TextIO

import msgspec
import numpy as np

from detectors.core.durations import format_duration
from detectors.core.events import events, rfc3339
from detectors.core.verdicts import Change, Status
from detectors.problems.events import ProblemEvent
from outvote.output.printing import PER_SECOND, count, print_table
from outvote.output.problems import latest_events, print_problems
from training.evaluation.backtest import Backtest
from training.evaluation.output import number_incidents

if TYPE_CHECKING:
    import pandas as pd

INCIDENTS_SHOWN = 20  # a screenful; the output file and the JSON have them all

_NOT_SCORED = {
    Status.WARMING: "while warming up",
    Status.MISSING: "with a missing value",
    Status.REPEATED: "with a repeated timestamp (the first counts)",
    Status.LATE: "late",
    Status.FUTURE: "far ahead of the points before",
    Status.MUTED: "muted",
}


def describe(backtest: Backtest, problems: list[ProblemEvent], evaluation: "pd.DataFrame | None") -> dict[str, Any]:
    return {
        "series": len(backtest.points.names),
        "in_sample": backtest.in_sample,
        "points": {status.name.lower(): number for status, number in _statuses(backtest).items()},
        "problems": msgspec.to_builtins(latest_events(problems)),
        "incidents": _incidents(backtest),
        "evaluation": None if evaluation is None else json.loads(evaluation.to_json(orient="index")),
    }


def print_findings(
    backtest: Backtest, problems: list[ProblemEvent], evaluation: "pd.DataFrame | None", file: TextIO
) -> None:
    print_problems(problems, file)
    statuses, verdicts = _statuses(backtest), backtest.verdicts
    total = int(np.count_nonzero(verdicts.change == Change.OPENED))
    span = f"{rfc3339(int(verdicts.times[0]))} to {rfc3339(int(verdicts.times[-1]))}"
    scored = f"{count(statuses[Status.SCORED], 'point')} of {count(len(backtest.points.names), 'series')}"
    print(f"Scored {scored}, {span}: {count(total, 'incident')}.", file=file)
    if skipped := [f"{statuses[status]:,} {words}" for status, words in _NOT_SCORED.items() if statuses[status]]:
        print(f"Not scored: {', '.join(skipped)}.", file=file)
    if counters := len(np.unique(verdicts.rows[verdicts.rate])):
        print(f"Shown as a rate per second: {count(counters, 'counter')}.", file=file)
    if backtest.in_sample:
        print(
            "This result is in-sample: the models were fitted on the points that they scored. "
            "To see what the stream would do, give --split 0.5 or --history FILE.",
            file=file,
        )
    if total:
        print(f"\nThe {INCIDENTS_SHOWN} strongest:" if total > INCIDENTS_SHOWN else "", file=file)
        header = ("opened", "lasted", "series", "kind", "value", "expected", "peak score", "voted for by")
        print_table(header, map(_row, _incidents(backtest, INCIDENTS_SHOWN)), file)
    if evaluation is not None and not evaluation["events"].any():
        print("\nNo labelled incident lies among these points, so there is no table against the labels.", file=file)
    elif evaluation is not None:
        by_event = evaluation.loc[:, "events":]
        for title, part in (("by point", evaluation.drop(columns=by_event.columns)), ("by event", by_event)):
            print(f"\nAgainst the labels, {title}:", file=file)
            rows = ([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in part.itertuples())
            print_table(["detector", *part.columns], rows, file)


def _statuses(backtest: Backtest) -> dict[Status, int]:
    return dict(zip(Status, np.bincount(backtest.verdicts.status, minlength=len(Status)).tolist(), strict=True))


def _incidents(backtest: Backtest, most: int | None = None) -> list[dict[str, Any]]:
    """The opening event of each of the strongest incidents, in time order, with its length and its peak."""
    verdicts = backtest.verdicts
    numbers, _ = number_incidents(backtest)
    inside = np.flatnonzero((numbers > 0) & verdicts.anomaly)
    opening = np.flatnonzero(verdicts.change == Change.OPENED)
    peaks, ends = verdicts.score[opening], verdicts.times[opening]
    np.maximum.at(peaks, numbers[inside] - 1, verdicts.score[inside])
    np.maximum.at(ends, numbers[inside] - 1, verdicts.times[inside])
    chosen = np.sort(np.argsort(-peaks, kind="stable")[:most])
    lengths = ends[chosen] - verdicts.times[opening[chosen]]
    return [
        msgspec.structs.asdict(event) | {"lasted": format_duration(length), "peak_score": peak}
        for event, length, peak in zip(
            events(verdicts[opening[chosen]], backtest.points.names),
            lengths.tolist(),
            peaks[chosen].tolist(),
            strict=True,
        )
    ]


def _row(incident: dict[str, Any]) -> list[str]:
    unit = PER_SECOND if incident["rate"] else ""
    return [
        incident["timestamp"],
        "1 point" if incident["lasted"] == "0s" else incident["lasted"],
        incident["series"],
        incident["kind"],
        *("-" if incident[name] is None else f"{incident[name]:.6g}{unit}" for name in ("value", "expected")),
        f"{incident['peak_score']:.1f}",
        " ".join(member for member, yes in incident["votes"].items() if yes),
    ]
