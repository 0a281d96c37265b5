"""The members that score a window by its reconstruction error, and differ only in their layers."""

from dataclasses import dataclass

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import ARCHITECTURES
from detectors.neural.network import Network
from training.members.history import History
from training.members.neural.loop import member, train


@dataclass(frozen=True)
class AutoencoderMember:
    """Has the functions of a member's module, for the architecture of this name."""

    name: str

    def fit(self, history: History, epochs: int = 40) -> Member:
        return member(self.name, self.learn, history, epochs)

    def learn(self, windows: Values, epochs: int) -> Network:
        return train(ARCHITECTURES[self.name], windows, epochs)


DENSE = AutoencoderMember("autoencoder")
"""Dense autoencoder: a window that cannot be reconstructed from a narrow bottleneck is anomalous."""

CONVOLUTIONAL = AutoencoderMember("conv_ae")
"""Convolutional autoencoder: it learns short shapes wherever in the window they are."""

LSTM = AutoencoderMember("lstm_ae")
"""LSTM autoencoder: one recurrent network encodes a window, and another decodes it."""
