"""What feedback is worth: `python -m benchmarks.feedback FOLDER...`.

An operator answers each alert an hour after it: real if the labels excuse it, and otherwise false. The feedback is
measured from the points that had come by then, as `outvote feedback` does it.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.labelled import Answer, figures
from detectors.answers.given import Feedback
from detectors.core.durations import HOUR
from detectors.core.names import keys_of
from detectors.core.rules import Policy
from detectors.core.timestamps import to_datetime
from detectors.core.verdicts import Verdicts
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.model import Model
from detectors.problems.marks import marks_of_evidence
from training.evaluation.labelled import Labelled, load
from training.evaluation.metrics import SLACK_POINTS
from training.fitting import fit
from training.replay import replay

DELAY = HOUR


def answered(data: Labelled, model: Model) -> Verdicts:
    """Each answer may change the alerts after it, so the series is replayed with all that has been said so far."""
    series, labels, answers, row = data.live, data.labels[data.split :], dict[int, Feedback](), -1
    while True:
        verdicts = replay(series, model, Policy(), answers=answers.values())
        if not len(later := np.flatnonzero(verdicts.alert[row + 1 :])):
            return verdicts
        row += 1 + int(later[0])
        opened, now = int(verdicts.incident[row]), int(series.times[row]) + DELAY
        episode = verdicts[(verdicts.incident == opened) & (verdicts.times <= now)]
        marks = marks_of_evidence(series.name, evidence_of(episode, keys_of([series.name]), UNTRAINED))
        real = labels[max(row - SLACK_POINTS, 0) : row + 1].any()
        start, end, since = map(to_datetime, (opened, episode.times[-1], now))
        answers[row] = Feedback("real" if real else "false", start, end, tuple(marks), since=since)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    for folder in parser.parse_args().folders:
        fitted = [(data, fit(data.history)) for data in load(folder)]
        runs = {
            "no feedback": [(data, replay(data.live, model, Policy())) for data, model in fitted],
            "feedback": [(data, answered(data, model)) for data, model in fitted],
        }
        results = {
            name: figures(Answer(data, each.score, each.alert) for data, each in run) for name, run in runs.items()
        }
        table = pd.DataFrame.from_dict(results, orient="index")[["events", "caught", "false_alerts", "event_f1"]]
        print(f"\n{folder.name}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
