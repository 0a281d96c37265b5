"""Dense autoencoder: a window that does not survive a narrow code is strange."""

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import Autoencoder
from training.members.history import History
from training.members.neural.loop import member, train


def fit(history: History, epochs: int = 40) -> Member:
    return member("autoencoder", learn, history, epochs)


def learn(windows: Values, epochs: int) -> Autoencoder:
    return train(Autoencoder, windows, epochs)
