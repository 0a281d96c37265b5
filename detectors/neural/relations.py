"""The networks that read a relation's latest vectors. A window is those vectors end to end, the oldest first."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn

from detectors.core.errors import OutvoteError
from detectors.core.points import Values
from detectors.neural.architectures import HIDDEN, LATENT, MEMORY, Usad, dense
from detectors.neural.network import Network

ROUNDS = 4  # in a window
DIGITS = 4  # of a distance, as torch's last ones depend on the size of the batch


@cache
def architecture(name: str, width: int) -> type[Network]:
    """For a relation of so many inputs."""
    latent = min(LATENT, width // 2)

    def latest_error(errors: Tensor) -> Tensor:
        return errors[:, -width:].norm(dim=1)

    class VectorLstm(Network):
        """Malhotra et al. 2016: one LSTM encodes the window, and another decodes it."""

        def __init__(self) -> None:
            super().__init__()
            self.encoder, self.code = nn.LSTM(width, MEMORY, batch_first=True), nn.Linear(MEMORY, latent)
            self.decoder, self.output = nn.LSTM(latent, MEMORY, batch_first=True), nn.Linear(MEMORY, width)

        def forward(self, windows: Tensor) -> Tensor:
            code = self.code(self.encoder(windows.unflatten(1, (ROUNDS, width)))[0][:, -1])
            return self.output(self.decoder(code[:, None].expand(-1, ROUNDS, -1))[0]).flip(1).flatten(1)

        def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
            return latest_error(windows - self(seen))

    class VectorUsad(Usad):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = dense(ROUNDS * width, HIDDEN, 2 * latent)
            self.first, self.second = (dense(2 * latent, HIDDEN, ROUNDS * width) for _ in range(2))

        def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
            once = self(seen)
            return (latest_error(windows - once) + latest_error(windows - self.through(self.second, once))) / 2

    if name not in (architectures := {"lstm_ae": VectorLstm, "usad": VectorUsad}):
        raise OutvoteError(f"this Outvote has no network named {name}")
    return architectures[name]


def windows_of(vectors: NDArray[np.floating]) -> Values:
    """One for each vector from the `ROUNDS`th on."""
    return sliding_window_view(vectors.astype(float).ravel(), ROUNDS * vectors.shape[1])[:: vectors.shape[1]].copy()


class RelationNetworks:
    """Those of one relation, by their places among its members."""

    def __init__(self, width: int, stored: Mapping[int, tuple[str, bytes]]) -> None:
        self._networks = {place: architecture(name, width).from_bytes(data) for place, (name, data) in stored.items()}
        self.recent = np.zeros((0, width), np.float32)

    def distances(self, vectors: NDArray[np.float32]) -> dict[int, Values]:
        vectors = vectors[:, : self.recent.shape[1]]
        vectors = np.concatenate([self.recent if len(self.recent) else vectors[[0] * (ROUNDS - 1)], vectors])
        self.recent, windows = vectors[1 - ROUNDS :], windows_of(vectors)
        return {place: network.distances(windows).round(DIGITS) for place, network in self._networks.items()}
