"""Each member alone: its quality, fit time, speed and size: `python -m benchmarks.members FOLDER...`.

With `--beside-default`, the quality of the default ensemble with each other member added.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks.labelled import Answer, figures
from detectors.core.durations import DAY, MINUTE
from detectors.core.points import Series
from detectors.core.rules import Policy
from detectors.engine import Engine
from detectors.members import ONLINE
from training.evaluation.labelled import Labelled, load
from training.fitting import fit
from training.members import FITTED, resolve
from training.replay import replay

STEP = 5 * MINUTE
HISTORY = 14 * DAY // STEP
LIVE_SERIES, LIVE_STEPS = 500, 5
SUBSET = 4  # every fourth series, in name order, is in the subset
SLOW = ("tadgan", "lstm_ae")  # judged on the subset only


def answer(data: Labelled, policy: Policy) -> Answer:
    verdicts = replay(data.live, fit(data.history, policy), policy)
    return Answer(data, verdicts.score, verdicts.alert)


def quality(name: str, everything: list[Labelled], policy: Policy) -> dict[str, str]:
    """NAB's standard score on NAB, and event F1 on any other set."""

    def shown(answers: list[Answer]) -> str:
        result = figures(answers)
        return f"{result['nab']:.1f}" if name == "nab" else f"{result['event_f1']:.3f}"

    if set(policy.members) & set(SLOW):
        return {name: "", f"{name} subset": shown([answer(data, policy) for data in everything[::SUBSET]])}
    answers = [answer(data, policy) for data in everything]
    return {name: shown(answers), f"{name} subset": shown(answers[::SUBSET])}


def seconds(work: Callable[[], object], rounds: int = 3) -> float:
    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(once() for _ in range(rounds))


def costs(policy: Policy) -> dict[str, str]:
    """On two weeks of a daily wave. Live points come one for each series at a time."""
    times = STEP * np.arange(2 * HISTORY)
    values = 50 + 20 * np.sin(2 * np.pi * times / DAY) + np.random.default_rng(0).normal(size=len(times))
    past, live = Series("s", times, values)[:HISTORY], Series("s", times, values)[HISTORY:]
    model, engine, points = fit(past, policy), Engine(), iter(range(len(live)))
    for number in range(LIVE_SERIES):
        engine.install(replace(model, series=str(number)))
    rows = engine.rows(engine.names)

    def stream() -> None:
        for _, point in zip(range(LIVE_STEPS), points, strict=False):
            engine.process(rows, np.full(len(rows), live.times[point]), np.full(len(rows), live.values[point]))

    return {
        "fit s": f"{seconds(lambda: fit(past, policy), rounds=1):.2f}",
        "replayed points/s": _rounded(len(live) / seconds(lambda: replay(live, model, policy))),
        "live points/s": _rounded(LIVE_SERIES * LIVE_STEPS / seconds(stream)),
        "model KB": f"{len(model.to_bytes()) / 1000:.1f}",
        "state KB": f"{len(engine.snapshot()) / LIVE_SERIES / 1000:.1f}",
    }


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--members", type=lambda text: text.split(","), default=[*FITTED, *ONLINE])
    parser.add_argument("--beside-default", action="store_true")
    options = parser.parse_args()
    sets = {folder.name: sorted(load(folder), key=lambda data: data.series.name) for folder in options.folders}
    others = [name for name in options.members if not (options.beside_default and name in resolve(["default"]))]
    for number, name in enumerate(["default", *others]):
        policy = Policy(members=("default", name) if options.beside_default else (name,))
        row = {"member": name}
        with threadpool_limits(1):
            for each in sets.items():
                row |= quality(*each, policy)
            row |= costs(policy)
        for cells in (row.values(),) if number else (row, ["---"] * len(row), row.values()):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
