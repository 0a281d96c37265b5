"""What tuning on labels gains: `python -m benchmarks.tuning FOLDER`.

The folder is as in `benchmarks.labelled`. Models are fitted and tuned on the history, and judged on the rest.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import outvote
from benchmarks.labelled import load
from training.evaluation.metrics import EventCounts, count_events


def frames(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    history, live = [], []
    for data in load(folder):
        series = data.series
        rows = pd.DataFrame({"timestamp": series.times, "value": series.values, "label": data.labels.astype(int)})
        history.append(rows[: data.split].assign(series=series.name))
        live.append(rows[data.split :].assign(series=series.name))
    return pd.concat(history), pd.concat(live).sort_values("timestamp", kind="stable")


def judge(models: dict[str, outvote.Model], live: pd.DataFrame) -> EventCounts:
    alerts = outvote.detect(live.drop(columns="label"), models=models).alert.to_numpy(bool)
    counts = EventCounts()
    for _, rows in live.assign(alert=alerts).groupby("series"):
        counts += count_events(rows.label.to_numpy(bool), rows.alert.to_numpy(), rows.timestamp.to_numpy())
    return counts


if __name__ == "__main__":
    history, live = frames(Path(sys.argv[1]))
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
