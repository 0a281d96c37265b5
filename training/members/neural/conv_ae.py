"""Convolutional autoencoder: it learns short shapes wherever in the window they are."""

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import ConvAutoencoder
from training.members.history import History
from training.members.neural.loop import member, train


def fit(history: History, epochs: int = 40) -> Member:
    return member("conv_ae", learn, history, epochs)


def learn(windows: Values, epochs: int) -> ConvAutoencoder:
    return train(ConvAutoencoder, windows, epochs)
