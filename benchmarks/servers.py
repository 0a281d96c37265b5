"""Pages for labelled servers: `python -m benchmarks.servers FOLDER... [--relations MEMBER...]`.

A folder is as for `quality`, but each file is a server with a column per metric. Each is a deployment of its own.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.stream.rig import header, row
from detectors.core.durations import SECOND
from detectors.core.points import Points
from detectors.core.rules import Rule, Rules
from tests.support.problems import fit_all, pages, problems_in, time_of
from training.evaluation.metrics import EventCounts, count_events


def judge(table: pd.DataFrame, split: int, rules: Rules) -> EventCounts:
    times, metrics = table["timestamp"].to_numpy(np.int64) * SECOND, table.columns.drop(["timestamp", "label"])
    series = np.tile(np.arange(len(metrics), dtype=np.int32), len(table))
    points = Points(list(metrics), series, times.repeat(len(metrics)), table[metrics].to_numpy(float).ravel())
    live = points.times >= times[split]
    events = problems_in(points[live], fit_all(points[~live], rules), rules)
    return count_events(table["label"].to_numpy(bool), np.isin(times, list(map(time_of, pages(events)))), times, split)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--relations", nargs="*", default=["default"], metavar="MEMBER")
    options = parser.parse_args()
    rules, totals = Rules([Rule(group="server", relations=tuple(options.relations))]), {"all": EventCounts()}
    for folder in options.folders:
        splits = json.loads((folder / "splits.json").read_text()).items()
        counts = sum(
            (judge(pd.read_csv(folder / f"{name}.csv.gz"), split, rules) for name, split in splits), EventCounts()
        )
        totals = {folder.name: counts} | totals | {"all": totals["all"] + counts}
    header("Set", "Event F1", "Events", "Caught", "False pages")
    for name, counts in totals.items():
        row(name, f"{counts.f1:.2f}", counts.events, counts.caught, counts.false_alerts)


if __name__ == "__main__":
    main()
