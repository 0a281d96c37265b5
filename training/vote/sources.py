"""Examples from the simulator and from labelled folders, with and without training."""

from pathlib import Path

import numpy as np

from detectors.core.rules import Policy
from training.evaluation.labelled import Labelled, load
from training.fitting import fit
from training.simulation.series import simulate
from training.vote.examples import Examples, examples_of, replayed

SIMULATED = 1200  # series. Seeds from a million up are never fitted on, and are left for tests
UNTRAINED_EVERY = 3  # one of so many simulated series has no model
FOLDER_WEIGHT = 0.55  # of each labelled folder, against the simulator


def from_simulator(count: int, seed: int) -> Examples:
    random = np.random.default_rng(seed)
    return Examples.join(_examples(simulate(number), number % UNTRAINED_EVERY > 0, random) for number in range(count))


def from_folder(folder: Path, seed: int) -> Examples:
    """Each series with a model and without, in the simulator's proportion."""
    random, everything, untrained = np.random.default_rng(seed), load(folder), 1 / UNTRAINED_EVERY
    both_ways = (
        Examples.join((_examples(data, trained, random) for data in everything), share)
        for trained, share in ((True, 1 - untrained), (False, untrained))
    )
    return Examples.join(both_ways, FOLDER_WEIGHT)


def _examples(data: Labelled, trained: bool, random: np.random.Generator) -> Examples:
    return examples_of(replayed(data, fit(data.history, Policy(vote="weighted")) if trained else None), random)
