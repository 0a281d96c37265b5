"""USAD: two autoencoders learn to reconstruct windows, with an adversarial loss whose weight grows each epoch."""

from torch import Tensor, nn

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import Usad
from training.members.history import History
from training.members.neural.loop import Objective, member, train

EPOCH_SCALE = 10  # epochs that count as one of the paper's, whose data sets are far larger


def fit(history: History, epochs: int = 40) -> Member:
    return member("usad", learn, history, epochs)


def learn(windows: Values, epochs: int) -> Usad:
    return train(Usad, windows, epochs, objectives=objectives)


def objectives(network: Usad) -> list[Objective]:
    def objective(decoder: nn.Module, side: int) -> Objective:
        def loss(windows: Tensor, epoch: int) -> Tensor:
            own = nn.functional.mse_loss(network.through(decoder, windows), windows)
            adversarial = nn.functional.mse_loss(network.through(network.second, network(windows)), windows)
            own_weight = 1 / (1 + (epoch - 1) / EPOCH_SCALE)
            return own * own_weight + side * adversarial * (1 - own_weight)

        return Objective([*network.encoder.parameters(), *decoder.parameters()], loss)

    # The first decoder minimises the second's error on its output, and the second maximises it.
    return [objective(network.first, +1), objective(network.second, -1)]
