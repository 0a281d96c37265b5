"""USAD: two autoencoders first learn to rebuild windows, and then, more with each epoch, play against each other."""

from torch import Tensor, nn

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import Usad
from training.members.history import History
from training.members.neural.loop import Goal, member, train

ROUND = 10  # epochs that count as one of the paper's, whose data sets are far larger


def fit(history: History, epochs: int = 40) -> Member:
    return member("usad", learn, history, epochs)


def learn(windows: Values, epochs: int) -> Usad:
    return train(Usad, windows, epochs, goals=_goals)


def _goals(network: Usad) -> list[Goal]:
    def goal(decoder: nn.Module, side: int) -> Goal:
        def loss(windows: Tensor, epoch: int) -> Tensor:
            own = nn.functional.mse_loss(network.through(decoder, windows), windows)
            contested = nn.functional.mse_loss(network.through(network.second, network(windows)), windows)
            peace = 1 / (1 + (epoch - 1) / ROUND)
            return own * peace + side * contested * (1 - peace)

        return Goal([*network.encoder.parameters(), *decoder.parameters()], loss)

    # The first decoder wants its work to pass the second unharmed, and the second wants to expose it.
    return [goal(network.first, +1), goal(network.second, -1)]
