"""ARIMA: the distance from the one-step forecast of the residual. It allows for autocorrelated noise."""

import warnings

import numpy as np
from scipy.linalg import solve_toeplitz
from statsmodels.tsa.arima.model import ARIMA, ARIMAResults
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.stattools import adfuller

from detectors.core.points import Values
from detectors.members import WINDOW, Kernel, Member, View
from training.members.history import SEED, History
from training.members.windows import LEAST_WINDOWS, pack_filter

MOST_POINTS = 1000  # the latest: enough for a handful of coefficients
JITTER = 0.001  # of the mean residual: keeps the likelihood of exact repeats finite
SIGNIFICANCE = 0.05  # of the test for a unit root, which decides whether to difference
UNIT_ROOT_LAGS = 4
SEARCH_SPACE = {"p": (0, 4), "d": (0, 1), "q": (0, 2)}


def fit(history: History, p: int = 2, d: int | None = None, q: int = 1) -> Member:
    residuals = latest_residuals(history)
    d = int(_has_unit_root(residuals)) if d is None else d
    numbers = pack_filter(_error_weights(learn(residuals, p, d, q), d))
    return Member("arima", Kernel.FILTER, numbers=numbers, parameters={"p": p, "d": d, "q": q})


def latest_residuals(history: History) -> Values:
    """Scaled by their mean absolute value, and NaN during incidents."""
    residuals = np.where(history.normal, history.views[:, View.RESIDUAL], np.nan)[-MOST_POINTS:]
    noise = np.random.default_rng(SEED).normal(size=MOST_POINTS)
    if np.count_nonzero(np.abs(residuals) > 0) < LEAST_WINDOWS:  # a short or constant series: assume white noise
        return noise
    return residuals / np.nanmean(np.abs(residuals)) + JITTER * noise[: len(residuals)]


def learn(residuals: Values, p: int, d: int, q: int) -> ARIMAResults:
    with warnings.catch_warnings(action="ignore"):  # about starting values, and convergence on white noise
        return ARIMA(residuals, order=(p, d, q), trend="n").fit(cov_type="none")


def _has_unit_root(residuals: Values) -> bool:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about the result's type
        return adfuller(residuals[np.isfinite(residuals)], UNIT_ROOT_LAGS, autolag=None)[1] > SIGNIFICANCE


def _error_weights(process: ARIMAResults, d: int) -> Values:
    """The best forecast from a window is linear in it, so its error is one sum and needs no Kalman filter."""
    covariances = arma_acovf(process.polynomial_ar, process.polynomial_ma, WINDOW - d)
    weights = np.append(1, -solve_toeplitz(covariances[:-1], covariances[1:]))
    for _ in range(d):
        weights = np.convolve(weights, [1, -1])
    return weights[::-1]
