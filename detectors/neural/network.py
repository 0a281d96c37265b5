"""What all networks share: their scaling, their stored form, and how errors become one distance."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from detectors.core.errors import OutvoteError
from detectors.core.points import Values
from detectors.model import pack, unpack
from detectors.neural import LENGTH

BATCH = 512  # windows at a time, so that a network's activations stay in cache
RECENCY = 0.9  # weight of each error against the next one's, so that a distance ends soon after its incident
_WEIGHTS = torch.tensor(RECENCY ** np.arange(LENGTH)[::-1] * (1 - RECENCY))
_GENERATOR_IN_USE = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to gain from more, and more would change the order of sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw from torch's one global generator. Borrow it, one thread at a time, and leave it as it was."""
    with _GENERATOR_IN_USE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def recent_error(errors: Tensor) -> Tensor:
    return (errors.square() @ _WEIGHTS.to(errors)).sqrt()


class Network(nn.Module):
    """Takes windows, a row each. Unless a subclass says otherwise, `forward` gives each window as it should be."""

    unit: Tensor  # spreads per unit of the network's input
    limit: Tensor  # the largest input in training
    usual: Tensor  # the median of `distance` in training

    def __init__(self) -> None:
        super().__init__()
        for name in ("unit", "limit", "usual"):
            self.register_buffer(name, torch.zeros(()))

    def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
        """`seen` is `windows` cut off at the limit. The network is never asked about more, and the excess is error."""
        return recent_error(windows - self(seen))

    def distances(self, windows: Values) -> Values:
        """`distance` for any number of windows, which are in spreads."""
        with torch.inference_mode(), one_thread():
            parts = (torch.from_numpy(windows) / self.unit).split(BATCH)
            return torch.cat(
                [self.distance(part, part.clamp(-self.limit, self.limit).float()) for part in parts]
            ).numpy()

    def sizes(self, windows: Values) -> Values:
        return np.maximum(self.distances(windows) - float(self.usual), 0) * float(self.unit)

    def to_bytes(self) -> bytes:
        return pack(torch.cat([tensor.flatten() for tensor in self.state_dict().values()]).numpy())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with seeded(0):
            network = cls()
        tensors = network.state_dict().values()
        sizes = [tensor.numel() for tensor in tensors]
        if len(unpack(data)) != sum(sizes):
            raise OutvoteError(f"its {cls.__name__} has the wrong number of weights")
        parts = torch.tensor(unpack(data)).split(sizes)
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view_as(tensor))
        return network.eval()
