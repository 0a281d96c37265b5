"""LSTM autoencoder: one recurrent network sums a window up, and another retells it."""

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import LstmAutoencoder
from training.members.history import History
from training.members.neural.loop import member, train


def fit(history: History, epochs: int = 40) -> Member:
    return member("lstm_ae", learn, history, epochs)


def learn(windows: Values, epochs: int) -> LstmAutoencoder:
    return train(LstmAutoencoder, windows, epochs)
