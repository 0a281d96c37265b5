"""Fitting the network by gradient descent. The same examples and seed give the same numbers on one machine."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from detectors.core.points import Flags, Values
from detectors.stages.decision.features import FEATURE_COUNT
from detectors.stages.decision.network import MOST_FACTOR, Network
from training.vote.examples import Examples

WIDTHS = 32, 16  # of the hidden layers
STEPS, BAGS_PER_STEP, POINTS_PER_STEP = 600, 512, 2048
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05
INPUT_NOISE = 0.2  # standard deviations, so that the network leans on no single feature
SHARPNESS = 5.0  # log odds of an anomaly, per unit of the log of the score
POINT_SHARPNESS = 4.0
ALERT_ODDS = 0.16  # at a score of 1. Event F1 is highest where a catch is about a third likely
LABEL_ERRORS = 0.01  # share of the labels that may be wrong
RANKING_WEIGHT = 1.5  # of the points against the bags
BAG_RESTRAINT, CENTRE = 0.7, 15.0
RESTRAINT = 0.2  # the cost of departing from the weighted vote


def fit_network(examples: Examples, seed: int) -> Network:
    torch.manual_seed(seed)
    points = examples.bags[examples.anomalous, :, :-1].reshape(-1, FEATURE_COUNT), examples.points[:, :-1]
    mean, deviation = np.vstack(points).mean(axis=0), np.vstack(points).std(axis=0) + 0.05
    layers = [nn.Linear(*sizes) for sizes in zip((FEATURE_COUNT, *WIDTHS), (*WIDTHS, 1), strict=True)]
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    # Points are ranked within their series, so each series has odds of its own.
    series = np.cumsum(examples.first) - 1
    biases = nn.Parameter(torch.zeros(series[-1] + 2))
    optimiser = torch.optim.AdamW([*network.parameters(), biases], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    random = np.random.default_rng(seed)
    noise = INPUT_NOISE * torch.randn(1 << 15, FEATURE_COUNT)

    def log_scores(rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """And the logs of the factors in them."""
        inputs = torch.from_numpy((rows[..., :-1] - mean) / deviation).reshape(-1, FEATURE_COUNT)
        start = random.integers(len(noise) - len(inputs))
        output = network(inputs + noise[start : start + len(inputs)]).reshape(rows.shape[:-1])
        factors = np.log(MOST_FACTOR) * output / torch.sqrt(1 + output**2)
        return torch.from_numpy(rows[..., -1]) + factors, factors

    def steps(weights: Values, anomalous: Flags, logs: Values, size: int) -> Iterator[tuple[NDArray, Tensor, Tensor]]:
        """Examples that are heavy or hard are drawn more often, and weighted back. With each, its weight and sign."""
        odds = weights * np.where(anomalous, 1, np.exp(4 * np.clip(logs, -1.5, 0)))
        for drawn in random.choice(len(odds), (STEPS, size), p=odds / odds.sum()):
            yield (
                drawn,
                torch.from_numpy(weights[drawn] / odds[drawn] * odds.sum()),
                torch.from_numpy(2 * anomalous[drawn] - 1),
            )

    for (bags, bag_weights, bag_signs), (singles, weights, signs) in zip(
        steps(examples.bag_weights, examples.anomalous, examples.bags[:, 0, -1], BAGS_PER_STEP),
        steps(examples.point_weights, examples.labels, examples.points[:, -1], POINTS_PER_STEP),
        strict=True,
    ):
        in_bags, bag_factors = log_scores(examples.bags[bags])
        of_bags = SHARPNESS * in_bags.max(dim=1).values + np.log(ALERT_ODDS)
        scores, factors = log_scores(examples.points[singles])
        of_points = POINT_SHARPNESS * (scores + biases[series[singles]] + biases[-1])
        loss = (
            (bag_weights * _loss(bag_signs * of_bags)).mean()
            + RANKING_WEIGHT * (weights * _loss(signs * of_points)).mean()
            + RESTRAINT * factors.square().mean() + BAG_RESTRAINT * bag_factors.square().mean() + CENTRE * (torch.relu(torch.from_numpy(examples.bags[bags, 0, -1]).clamp(max=0.1) - in_bags.max(dim=1).values) * torch.from_numpy(examples.bags[bags, 0, -1] > 0)).square().mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    first, second, output = (
        np.column_stack([layer.weight.detach().numpy(), layer.bias.detach().numpy()]) for layer in layers
    )
    first[:, :-1] /= deviation
    first[:, -1] -= first[:, :-1] @ mean
    return Network(*(layer.round(6) for layer in (first, second, output)))


def _loss(margins: Tensor) -> Tensor:
    """The log loss, bounded so that a wrong label cannot pull far. It is 0 for a wide margin."""
    return -torch.log((LABEL_ERRORS + torch.sigmoid(margins)) / (1 + LABEL_ERRORS))
