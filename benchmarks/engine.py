"""The engine and training alone, beside their peers, in CPU time: `python -m benchmarks.engine [SERIES]`."""

import pickle
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from river import anomaly
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM
from threadpoolctl import threadpool_limits

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import Series, Times, Values
from detectors.engine import Engine
from training.fitting import fit
from training.members.thymeboost import ThymeBoost

HISTORY = 4032
STEP = 5 * MINUTE
MODELS = 100  # trained; a larger fleet repeats them, each series with its own copy
ROUNDS = 96  # of one point per series
PEER_SERIES = 100  # 10,000 HalfSpaceTrees would take over 10 GB, and a smaller fleet only helps them
PEER_WARM_UP = 250  # points, before which HalfSpaceTrees scores nothing


def metric(shape: int, times: Times, random: np.random.Generator) -> Values:
    """Daily cycles of several depths, a third of them with quiet weekends, and noise."""
    weekend = (times // DAY % 7 >= 5) & (shape % 3 == 0)
    cycle = shape % 5 * 10 * np.sin(2 * np.pi * times / DAY + shape) * np.where(weekend, 0.4, 1)
    return 100 + cycle + random.normal(0, 2, np.shape(cycle))


def histories(count: int) -> Iterator[Series]:
    times = np.arange(HISTORY) * STEP
    return (Series(str(shape), times, metric(shape, times, np.random.default_rng(shape))) for shape in range(count))


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def fit_with_library_defaults(series: Series) -> list[Any]:
    boosted = ThymeBoost()
    rest = series.values - boosted.fit(series.values, seasonal_period=DAY // STEP)["yhat"].to_numpy()
    models = IsolationForest(), DBSCAN(), OneClassSVM(), LocalOutlierFactor(novelty=True)
    return [boosted.booster_obj.seasonalities, *(model.fit(rest[:, None]) for model in models)]


def compare_training() -> None:
    some = list(histories(15))
    fit(some[1]), fit_with_library_defaults(some[1])
    ours, theirs = (cpu_seconds(lambda f=f: list(map(f, some))) / len(some) for f in (fit, fit_with_library_defaults))
    print(
        f"training {HISTORY} points: {ours:.3f} s; the five with library defaults {theirs:.3f} s; {theirs / ours:.1f}x"
    )
    print(f"the five, pickled: {len(pickle.dumps(fit_with_library_defaults(some[1]))) / 1000:,.0f} KB")


def run_engine(count: int) -> tuple[float, float]:
    """Points per CPU-second, and bytes per series."""
    models, random = [fit(series) for series in histories(MODELS)], np.random.default_rng(0)
    times = (HISTORY + np.arange(ROUNDS + 1)) * STEP
    values = metric(np.arange(count) % MODELS, times[:, None], random)

    tracemalloc.start()
    engine = Engine()
    for number in range(count):
        engine.install(replace(models[number % MODELS], series=f"series{number}"))
    rows = random.permutation(count).astype(np.int32)  # producers do not report in the order of the engine's rows
    batches = [(rows, np.full(count, at), np.take(each, rows)) for at, each in zip(times, values, strict=True)]
    engine.process(*batches[0])
    held = tracemalloc.get_traced_memory()[0] - sum(batch[1].nbytes + batch[2].nbytes for batch in batches)
    tracemalloc.stop()
    return count * ROUNDS / cpu_seconds(
        lambda: [engine.events(engine.process(*each)) for each in batches[1:]]
    ), held / count


def run_half_space_trees() -> tuple[float, float]:
    times = np.arange(PEER_WARM_UP + 2 * ROUNDS) * STEP
    rounds = (metric(np.arange(PEER_SERIES), times[:, None], np.random.default_rng(0)) / 200).tolist()
    fleet = [anomaly.HalfSpaceTrees(seed=number) for number in range(PEER_SERIES)]

    def run(part: list[list[float]]) -> None:
        for values in part:
            for trees, value in zip(fleet, values, strict=True):
                trees.score_one({"value": value})
                trees.learn_one({"value": value})

    tracemalloc.start()
    run(rounds[:1])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    run(rounds[1:PEER_WARM_UP])
    return PEER_SERIES * 2 * ROUNDS / cpu_seconds(lambda: run(rounds[PEER_WARM_UP:])), held / PEER_SERIES


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with threadpool_limits(1):
        compare_training()
        (rate, size), (peer_rate, peer_size) = run_engine(count), run_half_space_trees()
    print(f"engine, {count:,} series: {rate:,.0f} points/s; HalfSpaceTrees {peer_rate:,.0f}; {rate / peer_rate:.1f}x")
    print(f"memory per series: {size / 1000:.1f} KB; HalfSpaceTrees {peer_size / 1000:,.0f} KB")


if __name__ == "__main__":
    main()
