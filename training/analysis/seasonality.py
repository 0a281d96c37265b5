"""Seasonal profiles. Each is kept only if it predicts cycles that it was not fitted on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import signal

from detectors.core.calendars import DAY_CLOCKS, MONTH, Clock, read_clock
from detectors.core.durations import DAY, WEEK
from detectors.core.points import Times, Values
from detectors.model import MAX_SEASONS, Season, pack
from training.analysis.periodicity import find_periods
from training.analysis.resample import Grid

LEAST_CYCLES = 1.9  # two cycles, give or take a few points
LEFT_OVER_CYCLES = 8  # of an odd period in what other seasons leave, which often wanders
SHAPED_MONTHS = 6  # from fewer, only the days that stand far out are learned
MOST_CYCLES = 28  # older cycles say little about the next one
MOST_BINS = {DAY: 1440, WEEK: 2016, MONTH: 744}  # a minute of a day, five of a week, an hour of a month
MOST_OTHER_BINS = 360
LEAST_GAIN = 0.03  # share of the error that a profile must remove
FINER_GAIN = 0.01  # share of the error that a finer profile must remove
SPIKES_GAIN = 0.01  # the same for a few sharp spikes, which add no noise elsewhere
SPIKE_DEVIATIONS = 6.0  # mean deviations between cycles, from which a bin is a spike
SAME_PERIOD = 0.15  # periods within this share of each other are one, whose shape has changed
MOST_HOLDOUT_RATIO = 2.0  # two cycles give about this; more means that one of them held an incident
LEVEL_CELLS = 4096  # the level between cycles needs no finer grid


class _Fit(NamedTuple):
    profile: Values
    error: float  # on cycles that were held out
    holdout_ratio: float  # that error over the in-sample error


def fit_seasons(times: Times, values: Values, step: int, zone: str) -> tuple[tuple[Season, ...], Values, float]:
    """The series' seasons, its deseasonalised values, and the ratio of holdout error to in-sample error."""
    seasons: list[Season] = []
    holdout_ratio = 1.0

    def attempt(period: float, *clocks: Clock) -> bool:
        nonlocal values, holdout_ratio
        if len(seasons) == MAX_SEASONS or any(abs(season.period / period - 1) < SAME_PERIOD for season in seasons):
            return False
        fits = []
        for clock in clocks:
            shown = read_clock(clock, times, zone)
            phase = _phase(shown, step)
            if fit := _fit_profile(times, shown - phase, values, step, period):
                fits.append((fit, Season(period, clock, pack(fit.profile), phase), (shown - phase) / period))
        if fits:
            fit, season, position = min(fits, key=lambda each: each[0].error)
            seasons.append(season)
            values = values - _read(fit.profile, position)
            holdout_ratio = min(holdout_ratio * fit.holdout_ratio, MOST_HOLDOUT_RATIO)
        return bool(fits)

    if step >= 28 * DAY:
        attempt(12 * MONTH, Clock.MONTH_OF_YEAR)
        return tuple(seasons), values, holdout_ratio
    # A short period goes first: a daily profile could learn it too, but from far fewer cycles.
    for period in find_periods(times, _winsorise(values), step)[:1]:
        if period < DAY * (1 - SAME_PERIOD):
            attempt(period, Clock.ABSOLUTE)
    attempt(DAY, Clock.WALL)
    attempt(WEEK, Clock.WALL)
    if not attempt(MONTH, *DAY_CLOCKS):
        for period in find_periods(times, _winsorise(values), step)[:2]:
            if not seasons or LEFT_OVER_CYCLES * period <= times[-1] - times[0]:
                attempt(period, Clock.ABSOLUTE)
    return tuple(seasons), values, holdout_ratio


def _phase(shown: Times, step: int) -> int:
    """Where within a step the points lie, if they agree. A spike between two bins would be learned at half its size."""
    offsets = shown % step
    phase = int(np.median(offsets))
    return phase if step < 28 * DAY and np.median(np.abs(offsets - phase)) < step / 10 else 0


def _winsorise(values: Values) -> Values:
    """Clip the rare extremes, which would otherwise outweigh every cycle."""
    return np.clip(values, *np.quantile(values, [0.005, 0.995]))


def _fit_profile(times: Times, shown: Times, values: Values, step: int, period: float) -> _Fit | None:
    step = round(step / MONTH) * MONTH if step >= 28 * DAY else step
    if period < 2 * step or shown[-1] - shown[0] + step < LEAST_CYCLES * period:
        return None
    recent = shown > shown[-1] - max(MOST_CYCLES * period, 2000 * step)
    times, position, values = times[recent], shown[recent] / period, values[recent]
    if len(times) < 8:
        return None
    swings = values - _level(times, values, step, period)
    best, to_beat = None, _mean_deviation(swings) * (1 - LEAST_GAIN - 1 / np.sqrt(len(times)))
    finest = min(round(period / step), MOST_BINS.get(int(period), MOST_OTHER_BINS))
    shaped = period != MONTH or shown[-1] - shown[0] >= SHAPED_MONTHS * MONTH
    choices = sorted({finest // share for share in (1, 3, 12, 36) if finest // share >= 12} | {finest})
    for bins in choices if shaped else ():
        fit = _cross_validate(_trimmed_mean, position, swings, bins)
        if fit.error < to_beat:
            best, to_beat = fit, fit.error * (1 - FINER_GAIN)
    if not best or len(best.profile) < finest:
        smooth = _read(best.profile, np.arange(finest) / finest) if best else np.zeros(finest)
        rest = swings - _read(smooth, position)
        spikes = _cross_validate(_spikes, position, rest - np.median(rest), finest)
        if spikes.profile.any() and spikes.error < _mean_deviation(rest) * (1 - SPIKES_GAIN):
            return (best or spikes)._replace(profile=smooth + spikes.profile)
    return best


def _level(times: Times, values: Values, step: int, period: float) -> Values:
    """A centred moving average over one period."""
    grid = Grid.of(times, _winsorise(values), step, LEVEL_CELLS)
    cells = min(round(period / grid.step), len(grid) // 2)
    if cells < 2:
        return np.interp(times, grid.times, grid.values)
    # An even number of cells has no middle one, so the average takes one more, and half of each end.
    weights = np.ones(cells) if cells % 2 else np.r_[0.5, np.ones(cells - 1), 0.5]
    middles = grid.times[cells // 2 : len(grid) - cells // 2]
    return np.interp(times, middles, signal.convolve(grid.values, weights / cells, mode="valid"))


def _fold(position: Values, values: Values, bins: int) -> tuple[Values, Times]:
    """The mean of each bin of each cycle (NaN where there is no point), and the cycle of each point."""
    cell = np.floor(position * bins + 0.5).astype(np.int64)
    cycle = np.unique((cell - cell.min()) // bins, return_inverse=True)[1]
    cell, size = cycle * bins + cell % bins, (cycle.max() + 1) * bins
    with np.errstate(invalid="ignore"):
        return (np.bincount(cell, values, size) / np.bincount(cell, minlength=size)).reshape(-1, bins), cycle


def _trimmed_mean(cycles: Values) -> Values:
    """The mean of the middle half of each bin's cycles.

    Of only two cycles one may hold an incident, so there it is the median of both and zero.
    """
    counts = np.isfinite(cycles).sum(axis=0)
    ordered = np.sort(np.vstack([cycles, np.where(counts == 2, 0.0, np.nan)]), axis=0)
    counts = counts + (counts == 2)
    rank, trimmed = np.arange(len(ordered))[:, None], (counts + 1) // 4
    middle = (rank >= trimmed) & (rank < counts - trimmed)
    known = np.flatnonzero(counts)
    means = np.where(middle, ordered, 0).sum(axis=0)[known] / middle.sum(axis=0)[known]
    return np.interp(np.arange(len(counts)), known, means, period=len(counts))


def _spikes(cycles: Values) -> Values:
    """Only the bins that stand far out in cycle after cycle, as a nightly job does."""
    profile = _trimmed_mean(cycles)
    return np.where(np.abs(profile) > SPIKE_DEVIATIONS * np.nanmean(np.abs(cycles - profile)), profile, 0)


def _cross_validate(estimate: Callable[[Values], Values], position: Values, values: Values, bins: int) -> _Fit:
    cycles, cycle = _fold(position, values, bins)
    profile, folds = estimate(cycles), min(len(cycles), 4)
    if folds < 2:
        return _Fit(profile, np.inf, 1.0)
    errors = np.empty(len(values))
    for fold in range(folds):
        held = cycle % folds == fold
        errors[held] = values[held] - _read(estimate(cycles[np.arange(len(cycles)) % folds != fold]), position[held])
    error, own_error = _mean_deviation(errors), _mean_deviation(values - _read(profile, position))
    return _Fit(profile, error, max(1.0, error / own_error) if own_error else 1.0)


def _mean_deviation(values: Values) -> float:
    return float(np.abs(values - np.median(values)).mean())


def _read(profile: Values, position: Values) -> Values:
    return np.interp(position % 1 * len(profile), np.arange(len(profile) + 1), np.append(profile, profile[0]))
