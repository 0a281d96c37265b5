"""Fitting the network by gradient descent. The same examples and seed give the same numbers on one machine."""

from collections.abc import Iterator
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from detectors.core.points import Flags, Values
from detectors.stages.decision.features import FEATURE_COUNT
from detectors.stages.decision.network import LEAST_FACTOR, MOST_FACTOR, Floats, Network
from training.vote.examples import Examples

WIDTHS = 32, 16  # of the hidden layers
STEPS, BAGS_PER_STEP, POINTS_PER_STEP = 1000, 512, 2048
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.3
INPUT_NOISE = 0.2  # standard deviations, so that the network leans on no single feature
LEAST_DEVIATION = 0.05  # is added to a feature's, or one that hardly varies would be blown up
SHARPNESS = 5.0  # log odds of an anomaly, per unit of the log of the score
POINT_SHARPNESS = 4.0
ALERT_ODDS = 0.21  # of an anomaly at a score of 1. They are low, as a miss costs more than a false alert
LABEL_ERRORS = 0.01  # share of the labels that may be wrong
RANKING_WEIGHT = 2.0  # of the points against the bags
BAG_RESTRAINT, RESTRAINT = 0.7, 0.1  # the cost of departing from the weighted vote, in a bag and at a single point
HARDNESS, EASIEST = 4.0, -1.5  # a normal example is drawn by this power of its score, down to this log of it


class Draw(NamedTuple):
    places: NDArray[np.int64]
    weights: Tensor
    signs: Tensor  # 1 for an anomaly, and otherwise -1


def fit_network(examples: Examples, seed: int) -> Network:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    seen = np.vstack([examples.bags[examples.anomalous, :, :-1].reshape(-1, FEATURE_COUNT), examples.points[:, :-1]])
    mean, deviation = seen.mean(axis=0), seen.std(axis=0) + LEAST_DEVIATION
    layers = [nn.Linear(*sizes) for sizes in pairwise((FEATURE_COUNT, *WIDTHS, 1))]
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    # Points are ranked within their series, so each series has odds of its own. The last bias is common to all.
    series = np.cumsum(examples.first) - 1
    biases = nn.Parameter(torch.zeros(series[-1] + 2))
    optimiser = torch.optim.AdamW([*network.parameters(), biases], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    noise = INPUT_NOISE * torch.randn(1 << 15, FEATURE_COUNT)

    def log_scores(rows: Floats) -> tuple[Tensor, Tensor]:
        """And the logs of the factors in them."""
        inputs = torch.from_numpy((rows[..., :-1] - mean) / deviation).reshape(-1, FEATURE_COUNT)
        start = random.integers(len(noise) - len(inputs))
        output = network(inputs + noise[start : start + len(inputs)]).reshape(rows.shape[:-1])
        factors = torch.where(output > 0, log(MOST_FACTOR), -log(LEAST_FACTOR)) * output / torch.sqrt(1 + output**2)
        return torch.from_numpy(rows[..., -1]) + factors, factors

    for bags, points in zip(
        _draws(random, examples.bag_weights, examples.anomalous, examples.bags[:, 0, -1], BAGS_PER_STEP),
        _draws(random, examples.point_weights, examples.labels, examples.points[:, -1], POINTS_PER_STEP),
        strict=True,
    ):
        in_bags, bag_factors = log_scores(examples.bags[bags.places])
        of_points, factors = log_scores(examples.points[points.places])
        loss = (
            _loss(bags, SHARPNESS * in_bags.max(dim=1).values + np.log(ALERT_ODDS))
            + RANKING_WEIGHT * _loss(points, POINT_SHARPNESS * (of_points + biases[series[points.places]] + biases[-1]))
            + BAG_RESTRAINT * bag_factors.square().mean()
            + RESTRAINT * factors.square().mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return _as_arrays(layers, mean, deviation)


def _draws(random: Generator, weights: Values, anomalous: Flags, logs: Floats, size: int) -> Iterator[Draw]:
    """A batch for each step. Examples that are heavy or hard are drawn more often, and weighted back."""
    odds = weights * np.where(anomalous, 1, np.exp(HARDNESS * np.clip(logs, EASIEST, 0)))
    back = weights / odds * odds.sum()
    for drawn in random.choice(len(odds), (STEPS, size), p=odds / odds.sum()):
        yield Draw(drawn, torch.from_numpy(back[drawn]), torch.from_numpy(2 * anomalous[drawn] - 1))


def _loss(draw: Draw, log_odds: Tensor) -> Tensor:
    """The log loss, bounded so that a wrong label cannot pull far."""
    likelihoods = (LABEL_ERRORS + torch.sigmoid(draw.signs * log_odds)) / (1 + LABEL_ERRORS)
    return -(draw.weights * torch.log(likelihoods)).mean()


def _as_arrays(layers: list[nn.Linear], mean: Floats, deviation: Floats) -> Network:
    """The first layer takes over the standardising."""
    first, second, output = (torch.column_stack([each.weight, each.bias]).detach().numpy() for each in layers)
    first[:, :-1] /= deviation
    first[:, -1] -= first[:, :-1] @ mean
    return Network(first, second, output)
