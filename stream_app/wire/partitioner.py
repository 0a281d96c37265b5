"""Dividing the points of a fetch among the shards, and encoding each shard's as blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows
from stream_app.wire.blocks import RECORD, Block, Columns, Progress, Run

MAX_RECORD_BYTES = 900_000  # under the megabyte that brokers accept by default


def shard_of(series: str, shards: int) -> int:
    """The same in every process and every release, as checkpoints depend on it."""
    return int.from_bytes(blake2b(series.encode(), digest_size=8).digest()) % shards


@dataclass(frozen=True)
class ShardPoints:
    """Points with their names and their origins."""

    names: NDArray[np.object_]
    points: Columns
    run: Rows
    position: NDArray[np.int64]

    def __getitem__(self, part: slice | NDArray[np.intp]) -> "ShardPoints":
        return ShardPoints(self.names, self.points[part], self.run[part], self.position[part])


class Partitioner:
    """Remembers the shard of each name that one decoder has numbered."""

    def __init__(self, shards: int) -> None:
        self._count = shards
        self._epoch, self._known = -1, 0
        self._names = np.zeros(0, object)
        self._shards = np.zeros(0, np.int16)

    def learn(self, names: Sequence[str], epoch: int) -> None:
        if epoch != self._epoch:
            self._epoch, self._known = epoch, 0
        if len(names) > len(self._names):
            self._names, self._shards = (np.resize(each, 2 * len(names)) for each in (self._names, self._shards))
        if new := names[self._known :]:
            self._names[self._known : len(names)] = new
            self._shards[self._known : len(names)] = [shard_of(name, self._count) for name in new]
            self._known = len(names)

    def divide(self, points: Columns, run: Rows, position: NDArray[np.int64]) -> Iterator[tuple[int, ShardPoints]]:
        """Each shard that has points, with those in their order and with only the names that they need."""
        shards = self._shards[points.series]
        order = np.argsort(shards, kind="stable")
        shards, points = shards[order], points[order]
        # Sorting by shard and then by number makes each shard's distinct names one stretch.
        used, local = np.unique(shards.astype(np.int64) << 32 | points.series, return_inverse=True)
        names = self._names[used & 0xFFFFFFFF]
        name_edges = np.searchsorted(used >> 32, np.arange(self._count + 1))
        points.series = (local - name_edges[shards]).astype(np.int32)
        run, position = run[order], position[order]
        edges = np.searchsorted(shards, np.arange(self._count + 1)).tolist()
        for shard, ((start, stop), named) in enumerate(
            zip(pairwise(edges), pairwise(name_edges.tolist()), strict=True)
        ):
            if start < stop:
                yield (
                    shard,
                    ShardPoints(names[slice(*named)], points[start:stop], run[start:stop], position[start:stop]),
                )


def encode_blocks(part: ShardPoints, runs: list[Run], progress: Progress) -> list[bytes]:
    """One block, or as many as it takes to keep each under the broker's limit."""
    block = Block(
        progress,
        part.names.tolist(),
        runs,
        part.points.pack(),
        part.run.astype("<i4", copy=False).tobytes(),
        part.position.astype("<i8", copy=False).tobytes(),
    )
    encoded = RECORD.encode(block)
    if len(encoded) <= MAX_RECORD_BYTES or len(part.points) == 1:
        return [encoded]
    middle = len(part.points) // 2
    first, second = _trimmed(part[:middle]), _trimmed(part[middle:])
    return encode_blocks(first, runs, progress.without_watermarks()) + encode_blocks(second, runs, progress)


def _trimmed(part: ShardPoints) -> ShardPoints:
    used, series = np.unique(part.points.series, return_inverse=True)
    return replace(part, names=part.names[used], points=replace(part.points, series=series.astype(np.int32)))
