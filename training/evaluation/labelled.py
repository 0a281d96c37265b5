"""Labelled series with a history, and folders of them.

A folder holds `NAME.csv.gz` files (`timestamp,value,label`, in epoch seconds) and a `splits.json` that gives each
name's number of history rows.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from detectors.core.durations import SECOND
from detectors.core.points import Flags, Series


@dataclass(frozen=True)
class Labelled:
    """A series in its published order. The labels are kept apart, so that no detector can see them."""

    series: Series
    labels: Flags
    split: int

    @property
    def history(self) -> Series:
        return self.series[: self.split]

    @property
    def live(self) -> Series:
        return self.series[self.split :]


def load(folder: Path) -> list[Labelled]:
    loaded = []
    for name, split in json.loads((folder / "splits.json").read_text()).items():
        rows = pd.read_csv(folder / f"{name}.csv.gz")
        series = Series(name, rows["timestamp"].to_numpy(np.int64) * SECOND, rows["value"].to_numpy(float))
        loaded.append(Labelled(series, rows["label"].to_numpy(bool), split))
    return loaded
