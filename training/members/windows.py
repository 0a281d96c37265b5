"""What the members that read a window are fitted on, and the stored forms that they share."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from detectors.core.points import Values
from detectors.members import View
from detectors.model import pack
from training.members.history import FARTHEST, SEED, History, sample

MOST_WINDOWS = 2048  # enough for the few thousand numbers of the largest member
LEAST_WINDOWS = 64
RANGE_SHARE = 0.002  # of the residuals are clipped, so that a missed incident is not learned as normal
JITTER = 0.05  # spreads: separates exact repeats, which have no density


def normal_windows(history: History, length: int) -> Values:
    """Windows with no incident in them, as the engine sees them, in time order and evenly over the history."""
    spread, noise = history.expected["spread"], np.random.default_rng(SEED)
    abnormal = np.append(0, np.cumsum(~history.normal))
    starts = np.flatnonzero((abnormal[length:] == abnormal[:-length]) & (spread[length - 1 :] > 0))
    if len(starts) < LEAST_WINDOWS:  # a short or constant series: assume white noise
        return noise.normal(size=(4 * LEAST_WINDOWS, length))
    starts = evenly(starts, MOST_WINDOWS)
    windows = sliding_window_view(history.views[:, View.RESIDUAL], length)[starts] / spread[starts + length - 1, None]
    limit = np.quantile(np.abs(windows).clip(max=FARTHEST), 1 - RANGE_SHARE)
    return windows.clip(-limit, limit) + noise.normal(0, JITTER, windows.shape)


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """Some rows, in order. They are sampled at random, as a fixed stride could alias with a season."""
    return rows[np.sort(sample(np.arange(len(rows)), most))]


def pack_filter(weights: Values) -> bytes:
    """For `Kernel.FILTER`: a weight for each of the latest residuals, oldest first."""
    return pack([len(weights), 0, 1, *weights])


def pack_nearest(examples: Values, neighbours: int, distances: Values) -> bytes:
    """For `Kernel.NEAREST`. `distances` are those of the normal windows, whose median becomes zero."""
    return pack([examples.shape[1], np.median(distances), len(examples), neighbours, *examples.ravel()])


def pack_gaussians(means: Sequence[Values], maps: Sequence[Values], log_peaks: ArrayLike, distances: Values) -> bytes:
    """For `Kernel.GAUSSIANS`: each component's mean, the square map that whitens it, and its peak log density."""
    penalties = -2 * (log_peaks - logsumexp(log_peaks))
    parts = (
        pack(penalty) + pack(np.column_stack([-matrix @ mean, matrix]))
        for penalty, mean, matrix in zip(penalties, means, maps, strict=True)
    )
    return pack([len(means[0]), np.median(distances), len(means)]) + b"".join(parts)
