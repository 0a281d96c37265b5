"""The one training loop: seeded, stopped early, and on a GPU where there is one."""

import logging
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from detectors.core.points import Values
from detectors.members import Kernel, Member
from detectors.neural import LENGTH
from detectors.neural.network import Network, one_thread, seeded
from training.members.history import SEED, History
from training.members.windows import normal_windows

BATCH = 128  # windows
RATE = 0.005  # Adam's learning rate. Networks this small take large steps well
VALIDATION_SHARE = 0.15  # of the windows, the latest, decide when to stop
PATIENCE = 48  # batches with no gain: four epochs of a long history, and more of a short one
LEAST_GAIN = 0.005  # share of the validation windows' error
PROGRESS_SECONDS = 5.0  # between log lines, so that a quick fit logs none

log = logging.getLogger(__name__)
Trained = TypeVar("Trained", bound=Network)


@dataclass(frozen=True)
class Objective:
    """A loss of a batch and the epoch's number, from 1, and the weights that are trained on it."""

    weights: Iterable[nn.Parameter]
    loss: Callable[[Tensor, int], Tensor]
    steps: int = 1  # on each batch
    momentum: float = 0.9


def reconstruction_error(network: Network, windows: Tensor) -> Tensor:
    return nn.functional.mse_loss(network(windows), windows)


def train(
    architecture: type[Trained],
    windows: Values,
    epochs: int,
    error: Callable[[Trained, Tensor], Tensor] = reconstruction_error,
    objectives: Callable[[Trained], list[Objective]] | None = None,
) -> Trained:
    """The network of the epoch with the least validation `error`, which is also the default objective."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # cuDNN's quickest convolutions add up in no fixed order.
    with seeded(SEED), one_thread(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        network, unit = architecture().to(device), float(np.sqrt(np.square(windows).mean()))
        scaled = torch.tensor(windows / unit, dtype=torch.float32, device=device)
        network.unit.fill_(unit)
        network.limit.copy_(scaled.abs().max())
        training, validation = scaled.tensor_split([round(len(scaled) * (1 - VALIDATION_SHARE))])
        default = Objective(network.parameters(), lambda batch, _: error(network, batch))
        chosen = objectives(network) if objectives else [default]
        optimisers = [torch.optim.Adam(each.weights, RATE, (each.momentum, 0.999), fused=True) for each in chosen]

        best, best_epoch, least, noted = deepcopy(network.state_dict()), 0, np.inf, time.monotonic()
        for epoch in range(1, epochs + 1):
            for batch in training[torch.randperm(len(training))].split(BATCH):
                for objective, optimiser in zip(chosen, optimisers, strict=True):
                    _descend(objective, optimiser, batch, epoch)
            with torch.no_grad():
                validation_error = float(error(network, validation))
            if time.monotonic() - noted >= PROGRESS_SECONDS:
                log.info("Training %s: epoch %d of at most %d", architecture.__name__, epoch, epochs)
                noted = time.monotonic()
            if validation_error < least * (1 - LEAST_GAIN):
                best, best_epoch, least = deepcopy(network.state_dict()), epoch, validation_error
            elif (epoch - best_epoch) * len(training) >= PATIENCE * BATCH:
                break
    network.load_state_dict(best)
    return network.cpu().eval()


def _descend(objective: Objective, optimiser: torch.optim.Optimizer, batch: Tensor, epoch: int) -> None:
    for _ in range(objective.steps):
        optimiser.zero_grad()
        objective.loss(batch, epoch).backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()


def member(name: str, learn: Callable[[Values, int], Network], history: History, epochs: int) -> Member:
    windows = normal_windows(history, LENGTH)
    network = learn(windows, epochs)
    network.usual.fill_(float(np.median(network.distances(windows))))
    return Member(name, Kernel.NETWORK, numbers=network.to_bytes(), parameters={"epochs": epochs})
