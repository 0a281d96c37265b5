"""Tuning on labelled incidents."""

from dataclasses import dataclass

from detectors.points import Series
from detectors.rules import Policy
from training.fitting import Choices


@dataclass(frozen=True)
class Tuning:
    choices: Choices | None


def tune(series: Series, policy: Policy, trials: int, seed: int) -> Tuning | None:
    return None
