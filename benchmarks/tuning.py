"""What tuning on labels gains: `python -m benchmarks.tuning FOLDER`.

The folder holds a `SERIES.csv.gz` of timestamp, value and label for each series, and a `splits.json` with each series'
number of history rows. Models are fitted and tuned on those rows, and judged on the rest.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import outvote
from training.evaluation import EventCounts, count_events


def load(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    history, live = [], []
    for name, split in json.loads((folder / "splits.json").read_text()).items():
        rows = pd.read_csv(folder / f"{name}.csv.gz").assign(series=name)
        history.append(rows[:split])
        live.append(rows[split:])
    return pd.concat(history), pd.concat(live).sort_values("timestamp", kind="stable")


def judge(models: dict[str, outvote.Model], live: pd.DataFrame) -> EventCounts:
    alerts = outvote.detect(live.drop(columns="label"), models=models).alert.to_numpy(bool)
    counts = EventCounts()
    for _, rows in live.assign(alert=alerts).groupby("series"):
        counts += count_events(rows.label.to_numpy(bool), rows.alert.to_numpy(), rows.timestamp.to_numpy() * 1000)
    return counts


if __name__ == "__main__":
    history, live = load(Path(sys.argv[1]))
    print("| Training | Event F1 | Incidents | Caught | False alerts | Seconds to train |\n|---|---|---|---|---|---|")
    for title, frame, options in (
        ("No labels", history.drop(columns="label"), {}),
        ("Labelled incidents left out", history, {"trials": 0}),
        ("Left out, and tuned", history, {}),
    ):
        started = time.monotonic()
        models = outvote.fit(frame, **options)
        seconds, counts = time.monotonic() - started, judge(models, live)
        figures = f"{counts.f1:.3f} | {counts.events} | {counts.caught} | {counts.false_alerts} | {seconds:.0f}"
        print(f"| {title} | {figures} |", flush=True)
