"""DeepAnT: the distance from a convolutional network's forecast."""

from torch import Tensor

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import DeepAnt
from training.members.history import History
from training.members.neural.loop import member, train


def fit(history: History, epochs: int = 40) -> Member:
    return member("deepant", learn, history, epochs)


def learn(windows: Values, epochs: int) -> DeepAnt:
    return train(DeepAnt, windows, epochs, _mean_distance)


def _mean_distance(network: DeepAnt, windows: Tensor) -> Tensor:
    return network.distance(windows, windows).mean()
