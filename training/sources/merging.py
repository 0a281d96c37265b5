"""Points of several origins as one set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from detectors.core.points import Points


def merge(parts: Sequence[Points]) -> Points:
    """End to end, with one sorted list of the names that have points."""
    used = [np.bincount(part.series, minlength=len(part.names)).astype(bool).tolist() for part in parts]
    names = sorted({name for part, has in zip(parts, used, strict=True) for name in compress(part.names, has)})
    numbers = {name: number for number, name in enumerate(names)}
    series = [np.array([numbers.get(name, 0) for name in part.names], np.int32)[part.series] for part in parts]
    if len(parts) == 1:
        return replace(parts[0], names=names, series=series[0])
    labels = [np.zeros(len(part), bool) if part.labels is None else part.labels for part in parts]
    return Points(
        names,
        np.concatenate(series),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate(labels) if any(part.labels is not None for part in parts) else None,
    )


def tidied(points: Points) -> Points:
    """With its names sorted, and without those that have no points."""
    return merge([points])


def of_series(points: Points, wanted: Callable[[str], object]) -> Points:
    return tidied(points[np.array([bool(wanted(name)) for name in points.names], bool)[points.series]])


def in_time_order(points: Points) -> Points:
    """The order in which the stream gets a file's points. Those that share a time stay as they were."""
    if np.all(points.times[1:] >= points.times[:-1]):
        return points
    return points[np.argsort(points.times, kind="stable")]
