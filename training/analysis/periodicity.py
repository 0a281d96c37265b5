"""The periods that a series might have: peaks of its spectrum that its autocorrelation confirms."""

import numpy as np
from scipy import fft, signal

from detectors.core.durations import HOUR, MINUTE
from detectors.core.points import Times, Values
from training.analysis.resample import Grid

MOST_CELLS = 1 << 15  # keeps the transforms to a few milliseconds
PEAKS_TRIED = 6  # of the spectrum, strongest first
LEAST_CYCLES = 4  # with fewer, a wandering series passes for periodic
LEAST_RISE = 0.2  # of the autocorrelation, from the trough before a period to the period
MULTIPLE_SHARE = 0.9  # multiples of a period correlate as well as it does, so a shorter lag that comes this close wins
HARMONICS = 8  # a pulse train may be strongest at this multiple of its frequency


def find_periods(times: Times, values: Values, step: int) -> list[float]:
    """Periods in milliseconds, best confirmed first."""
    grid = Grid.of(times, values, step, MOST_CELLS)
    centred = signal.detrend(grid.values)
    length = fft.next_fast_len(2 * len(grid), real=True)
    power = np.abs(fft.rfft(centred, length)) ** 2
    correlation = fft.irfft(power, length)[: len(grid)] / np.arange(len(grid), 0, -1)
    if correlation[0] <= 0:
        return []
    correlation /= correlation[0]

    peaks = signal.find_peaks(power)[0]
    peaks = peaks[length / peaks <= len(grid) / LEAST_CYCLES]
    confirmed: dict[float, float] = {}
    for peak in peaks[np.argsort(-power[peaks])[:PEAKS_TRIED]]:
        lags = [_peak_near(correlation, multiple * length / peak) for multiple in range(1, HARMONICS + 1)]
        lags = [lag for lag in lags if 2 <= lag <= len(grid) / LEAST_CYCLES]
        best = max((correlation[lag] for lag in lags), default=0)
        lag = next((lag for lag in lags if correlation[lag] >= MULTIPLE_SHARE * best), 0)
        least = max(LEAST_RISE, 4 / np.sqrt(len(grid)))
        if lag and min(correlation[lag], correlation[lag] - correlation[:lag].min()) >= least:
            confirmed[_refine(correlation, lag, grid.step)] = correlation[lag]

    def is_multiple(period: float, shorter: float) -> bool:
        cycles = period / shorter
        return (
            cycles > 1.5
            and abs(cycles - round(cycles)) < 0.1
            and confirmed[shorter] >= MULTIPLE_SHARE * confirmed[period]
        )

    own = [period for period in confirmed if not any(is_multiple(period, shorter) for shorter in confirmed)]
    return sorted(own, key=lambda period: -confirmed[period])


def _peak_near(correlation: Values, lag: float, reach: float = 0.04) -> int:
    """The best correlated lag near `lag`, or 0 past the end."""
    low, high = int(lag * (1 - reach) + 0.5), int(lag * (1 + reach) + 1.5)
    return low + int(np.argmax(correlation[low:high])) if high <= len(correlation) else 0


def _refine(correlation: Values, lag: int, step: int) -> float:
    """Measure the period over ever more cycles, since a small error adds up, and prefer a round length within it."""
    period, cycles = float(lag), 1
    while 2 * cycles * period < len(correlation) * 0.7:
        cycles *= 2
        period = _peak_near(correlation, cycles * period, reach=min(0.04, 0.25 / cycles)) / cycles
    tolerance = max(1.0, 0.02 * period) / cycles * step
    for unit in (HOUR, 5 * MINUTE, step):
        rounded = round(period * step / unit) * unit
        if rounded and abs(rounded - period * step) <= tolerance:
            return float(rounded)
    return period * step
