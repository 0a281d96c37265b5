"""Points read per CPU-second, for each kind of file: `python -m benchmarks.files`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.training.sources.exports.writers import WRITERS
from training.sources.files import read_tables

SECONDS = 1_750_000_000 + 60 * np.arange(10_080)  # a week, by the minute
SIZES = (10, 100)  # series


def speed(path: Path, points: int) -> float:
    started = sum(os.times()[:4])  # with the process that converts a workbook
    assert len(read_tables([path])) == points
    return points / (sum(os.times()[:4]) - started)


def main() -> None:
    print("Points per CPU-second, best of 3")
    print(f"{'file':<12}" + "".join(f"{f'{size * len(SECONDS):,} points':>20}" for size in SIZES))
    with TemporaryDirectory() as folder:
        for tool, (suffix, write) in WRITERS.items():
            path, speeds = Path(folder, f"{tool}.{suffix}"), []
            for size in SIZES:
                values = np.random.default_rng(0).normal(50, 10, (size, len(SECONDS))).round(2)
                path.write_bytes(write(SECONDS, values))
                speeds.append(round(max(speed(path, values.size) for _ in range(3)), -4))
            print(f"{tool:<12}" + "".join(f"{each:>20,.0f}" for each in speeds), flush=True)


if __name__ == "__main__":
    main()
