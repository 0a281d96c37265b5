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
RATE = 0.005  # Adam's. Networks this small take large steps well
HELD_SHARE = 0.15  # of the windows, the latest, decide when to stop
PATIENCE = 48  # batches with no gain: four epochs of a long history, and more of a short one
LEAST_GAIN = 0.005  # share of the held windows' error
PROGRESS_SECONDS = 5.0  # between notes, so that a quick fit makes none

log = logging.getLogger(__name__)
Trained = TypeVar("Trained", bound=Network)


@dataclass(frozen=True)
class Goal:
    """What some of the weights minimise, given a batch and the epoch's number, from 1."""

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
    goals: Callable[[Trained], list[Goal]] | None = None,
) -> Trained:
    """The network of the epoch with the least `error` on held windows. With no `goals`, it minimises that error."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # cuDNN's quickest convolutions add up in no fixed order.
    with seeded(SEED), one_thread(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        network, unit = architecture().to(device), float(np.sqrt(np.square(windows).mean()))
        scaled = torch.tensor(windows / unit, dtype=torch.float32, device=device)
        network.unit.fill_(unit)
        network.limit.copy_(scaled.abs().max())
        taught, held = scaled.tensor_split([round(len(scaled) * (1 - HELD_SHARE))])
        aims = goals(network) if goals else [Goal(network.parameters(), lambda batch, _: error(network, batch))]
        optimisers = [torch.optim.Adam(goal.weights, RATE, (goal.momentum, 0.999), fused=True) for goal in aims]

        best, best_epoch, least, noted = deepcopy(network.state_dict()), 0, np.inf, time.monotonic()
        for epoch in range(1, epochs + 1):
            for batch in taught[torch.randperm(len(taught))].split(BATCH):
                for goal, optimiser in zip(aims, optimisers, strict=True):
                    _descend(goal, optimiser, batch, epoch)
            with torch.no_grad():
                held_error = float(error(network, held))
            if time.monotonic() - noted >= PROGRESS_SECONDS:
                log.info("Training %s: epoch %d of at most %d", architecture.__name__, epoch, epochs)
                noted = time.monotonic()
            if held_error < least * (1 - LEAST_GAIN):
                best, best_epoch, least = deepcopy(network.state_dict()), epoch, held_error
            elif (epoch - best_epoch) * len(taught) >= PATIENCE * BATCH:
                break
    network.load_state_dict(best)
    return network.cpu().eval()


def _descend(goal: Goal, optimiser: torch.optim.Optimizer, batch: Tensor, epoch: int) -> None:
    for _ in range(goal.steps):
        optimiser.zero_grad()
        goal.loss(batch, epoch).backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()


def member(name: str, learn: Callable[[Values, int], Network], history: History, epochs: int) -> Member:
    windows = normal_windows(history, LENGTH)
    network = learn(windows, epochs)
    network.usual.fill_(float(np.median(network.distances(windows))))
    return Member(name, Kernel.NETWORK, numbers=network.to_bytes(), parameters={"epochs": epochs})
