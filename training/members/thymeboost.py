"""ThymeBoost: a boosted decomposition into trend and season. It reads the distance from its own, smoother forecast.

That forecast adapts far more slowly than the baseline, so the member keeps its score through a long incident.
"""

import warnings

import numpy as np

from detectors.core.calendars import DAY_CLOCKS, YEAR, Clock, read_clock
from detectors.core.points import Values
from detectors.members import Kernel, Member
from detectors.model import pack
from training.members.history import History

with warnings.catch_warnings():  # importing it silences every warning in the process
    from ThymeBoost.ThymeBoost import ThymeBoost

WEIGHT = 0.55
SEARCH_SPACE = {"fourier_order": (2, 40)}
MOST_BINS = 168
MOST_CYCLES = 12


def fit(history: History, fourier_order: int = 24) -> Member:
    bins, width, cells = regular_cells(history)
    fourier_order = min(int(fourier_order), (bins - 1) // 2)
    season = seasonal_component(cells, bins, fourier_order)[:bins] if fourier_order and np.ptp(cells) else [0]
    parameters: dict[str, float | int | str] = {"seasonal_period": len(season), "fourier_order": fourier_order}
    return Member(
        "thymeboost", Kernel.FORECAST, numbers=pack([len(season), width, *season]), weight=WEIGHT, parameters=parameters
    )


def regular_cells(history: History) -> tuple[int, float, Values]:
    """Bins in the longest season, their width, and the latest cycles' values in such bins, from a cycle's start."""
    seasons = [season for season in history.baseline.seasons if season.clock not in DAY_CLOCKS]
    period = max(
        (YEAR if season.clock == Clock.MONTH_OF_YEAR else season.period for season in seasons), default=history.step
    )
    bins = min(round(period / history.step), MOST_BINS)
    width = float(np.float32(period / bins))
    wall = read_clock(Clock.WALL, history.times[history.normal], history.baseline.timezone)
    cell = np.floor(wall / width + 0.5).astype(np.int64)
    recent = cell > cell.max() - MOST_CYCLES * bins
    cell = cell[recent] - cell[recent].min() // bins * bins
    counts = np.bincount(cell, minlength=bins)
    cells = np.bincount(cell, history.expected["detrended"][history.normal][recent], bins) / np.maximum(counts, 1)
    # An empty cell takes its bin's mean, which leaves the season as it is.
    phase = np.arange(len(cells)) % bins
    seen = np.bincount(phase, counts > 0)
    usual = np.interp(
        phase, np.flatnonzero(seen), (np.bincount(phase, cells) / np.maximum(seen, 1))[seen > 0], period=bins
    )
    return bins, width, np.where(counts, cells, usual)


def seasonal_component(cells: Values, bins: int, fourier_order: int) -> Values:
    with warnings.catch_warnings(action="ignore"):
        parts = ThymeBoost(n_rounds=3).fit(
            cells,
            trend_estimator="linear",
            seasonal_estimator="fourier",
            seasonal_period=bins,
            fourier_order=fourier_order,
        )
    return parts["seasonality"].to_numpy()
