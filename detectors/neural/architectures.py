"""The networks' layers. A model stores only their weights, so a change here needs a new model format."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from detectors.neural import LENGTH
from detectors.neural.network import Network, recent_error

# Sized for a CPU and for a few thousand points of history.
HIDDEN = 24  # units in a dense layer
MEMORY = 16  # units in an LSTM
CHANNELS = 8  # of a convolution
LATENT = 4  # numbers that a window is squeezed into: with many more, an anomaly passes through too


def dense(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.LeakyReLU(0.2))]
    return nn.Sequential(*layers[:-1])


def halving(channels: int) -> nn.Sequential:
    """Two convolutions, which take a window to `channels` rows of a quarter of its length, end to end."""
    return nn.Sequential(
        nn.Unflatten(1, (1, LENGTH)),
        nn.Conv1d(1, CHANNELS, 5, stride=2, padding=2),
        nn.LeakyReLU(0.2),
        nn.Conv1d(CHANNELS, channels, 5, stride=2, padding=2),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
    )


class Autoencoder(Network):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = dense(LENGTH, HIDDEN, LATENT), dense(LATENT, HIDDEN, LENGTH)

    def forward(self, windows: Tensor) -> Tensor:
        return self.decoder(self.encoder(windows))


class ConvAutoencoder(Network):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(halving(CHANNELS), nn.Linear(CHANNELS * LENGTH // 4, LATENT))
        self.decoder = nn.Sequential(
            nn.Linear(LATENT, CHANNELS * LENGTH // 4),
            nn.Unflatten(1, (CHANNELS, LENGTH // 4)),
            nn.ConvTranspose1d(CHANNELS, CHANNELS, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.ConvTranspose1d(CHANNELS, 1, 4, stride=2, padding=1),
            nn.Flatten(),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.decoder(self.encoder(windows))


class LstmAutoencoder(Network):
    """The encoder reads from the latest point backwards: it would otherwise just remember the points that matter."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.code = nn.LSTM(1, MEMORY, batch_first=True), nn.Linear(MEMORY, LATENT)
        self.decoder, self.output = nn.LSTM(LATENT, MEMORY, batch_first=True), nn.Linear(MEMORY, 1)

    def forward(self, windows: Tensor) -> Tensor:
        code = self.code(self.encoder(windows.flip(1)[..., None])[0][:, -1])
        return self.output(self.decoder(code[:, None].expand(-1, LENGTH, -1))[0])[..., 0]


class Usad(Network):
    """Audibert et al. 2020: two autoencoders with one encoder. The second learns to magnify the first one's errors."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = dense(LENGTH, HIDDEN, LATENT)
        self.first, self.second = dense(LATENT, HIDDEN, LENGTH), dense(LATENT, HIDDEN, LENGTH)

    def forward(self, windows: Tensor) -> Tensor:
        return self.through(self.first, windows)

    def through(self, decoder: nn.Module, windows: Tensor) -> Tensor:
        # Bounded as by the paper's sigmoid, or the adversarial phase would grow the second decoder's error for ever.
        return self.limit * torch.tanh(decoder(self.encoder(windows)) / self.limit)

    def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
        once = self(seen)
        return (recent_error(windows - once) + recent_error(windows - self.through(self.second, once))) / 2


class DeepAnt(Network):
    """Munir et al. 2019: two convolutions, each pooled, forecast the latest points from those before them."""

    HORIZON = 11  # points: the error of a single one is mostly noise

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(1, CHANNELS, 2),  # 21 points become 20, so that pooling drops none of the latest
            nn.ReLU(),
            nn.MaxPool1d(2),
            nn.Conv1d(CHANNELS, CHANNELS, 3),
            nn.ReLU(),
            nn.MaxPool1d(2),
            nn.Flatten(),
            nn.Linear(CHANNELS * (LENGTH - self.HORIZON - 5) // 4, self.HORIZON),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(windows[:, None, : -self.HORIZON])

    def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
        return (windows[:, -self.HORIZON :] - self(seen)).norm(dim=1)


class BothWays(nn.Module):
    """A bidirectional LSTM along rows of numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, MEMORY // 2, batch_first=True, bidirectional=True)

    def forward(self, rows: Tensor) -> Tensor:
        return self.lstm(rows[..., None])[0]


class TadGan(Network):
    """Geiger et al. 2020. The distance joins the z-scores of the reconstruction error and of the critic's opinion.

    The critic of the latent space serves only in training, and is not stored.
    """

    means: Tensor
    deviations: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(BothWays(), nn.Flatten(), nn.Linear(LENGTH * MEMORY, LATENT))
        self.generator = nn.Sequential(nn.Linear(LATENT, LENGTH), BothWays(), nn.Linear(MEMORY, 1), nn.Flatten())
        self.critic = nn.Sequential(halving(CHANNELS), nn.Linear(CHANNELS * LENGTH // 4, 1))
        self.register_buffer("means", torch.zeros(2))
        self.register_buffer("deviations", torch.ones(2))

    def forward(self, windows: Tensor) -> Tensor:
        return self.generator(self.encoder(windows))

    def evidence(self, windows: Tensor, seen: Tensor) -> Tensor:
        return torch.stack([recent_error(windows - self(seen)), self.critic(seen)[:, 0].to(windows)], dim=1)

    def distance(self, windows: Tensor, seen: Tensor) -> Tensor:
        error, opinion = ((self.evidence(windows, seen) - self.means) / self.deviations).T
        return (error + opinion.abs()) * self.deviations[0]  # in the error's units


ARCHITECTURES: dict[str, type[Network]] = {
    "autoencoder": Autoencoder,
    "conv_ae": ConvAutoencoder,
    "lstm_ae": LstmAutoencoder,
    "usad": Usad,
    "deepant": DeepAnt,
    "tadgan": TadGan,
}
