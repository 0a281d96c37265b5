"""For each kernel, how a member's distances in the engine are held to its library's answers."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from detectors import neural
from detectors.members import WINDOW, Kernel, View
from tests.support.subjects import distances, history
from training.members import load_member
from training.members.table import Plane
from training.members.windows import normal_windows

FLOAT32 = 1e-4  # spreads: all that storing the numbers as float32 may cost
TABLE_MEAN, TABLE_MOST = 0.08, 0.3  # of a usual extreme: a table's mean error, and that of 99% of the points
FORECAST_MOST = 0.1  # of the season's height: the engine interpolates between bins, and learns the level itself
SETTLED = slice(-1000, None)


def table(member):
    plane, past = Plane.of(history(), member.views), history()
    spread = past.spread(member.views[0])[SETTLED]
    points = np.column_stack([past.views[SETTLED, view] / past.spread(view)[SETTLED] for view in member.views])
    points /= plane.units
    inside = ((plane.low <= points) & (points <= plane.high)).all(axis=1)
    wanted = load_member(member.name).distance(plane, **member.parameters)(points)
    errors = np.abs(np.abs(distances(member)[SETTLED]) / spread / plane.units[0] - wanted)[inside]
    assert inside.mean() > 0.95 and wanted.std() > 2 * TABLE_MEAN
    assert errors.mean() < TABLE_MEAN and np.quantile(errors, 0.99) < TABLE_MOST


def forecast(member):
    library, past = load_member(member.name), history()
    bins, width, cells = library.regular_cells(past)
    season = library.seasonal_component(cells, bins, member.parameters["fourier_order"])
    wanted = season[np.round(past.times[SETTLED] / width).astype(int) % bins]
    stored = (past.expected["detrended"] - distances(member))[SETTLED]
    assert np.ptp(stored - wanted) < FORECAST_MOST * np.ptp(wanted)


def linear_filter(member):
    """The library's Kalman filter, given the same window."""
    library, stored = load_member(member.name), distances(member) / history().expected["spread"].clip(1e-9)
    process = library.learn(library.latest_residuals(history()), **member.parameters)
    for window, error in zip(_windows(WINDOW)[::100], stored[SETTLED][::100], strict=True):
        assert error == pytest.approx(window[-1] - process.apply(window[:-1]).forecast(1)[0], abs=FLOAT32)


def window_distance(member):
    library = load_member(member.name)
    normal = normal_windows(history(), library.LENGTH)
    learned = library.learn(normal, **member.parameters)
    _assert_excess(member, library.distance(learned, _windows(library.LENGTH)), library.distance(learned, normal))


def network(member):
    normal = normal_windows(history(), neural.LENGTH)
    learned = load_member(member.name).learn(normal, **member.parameters)
    _assert_excess(
        member, *(learned.distances(each) * float(learned.unit) for each in (_windows(neural.LENGTH), normal))
    )


def _windows(length):
    past = history()
    return sliding_window_view(past.views[:, View.RESIDUAL], length)[SETTLED] / past.expected["spread"][SETTLED, None]


def _assert_excess(member, wanted, normal):
    stored = np.abs(distances(member))[SETTLED] / history().expected["spread"][SETTLED]
    np.testing.assert_allclose(stored, (wanted - np.median(normal)).clip(0), atol=FLOAT32)
    assert 0.3 < np.count_nonzero(stored) / len(stored) < 0.7


CHECKS = {
    Kernel.TABLE: table,
    Kernel.FORECAST: forecast,
    Kernel.FILTER: linear_filter,
    Kernel.NEAREST: window_distance,
    Kernel.GAUSSIANS: window_distance,
    Kernel.NETWORK: network,
}
