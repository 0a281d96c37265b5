"""The statistical members against their textbook forms, and the life of a series' ring."""

import gc
import weakref
from unittest import mock

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import stats

from detectors import pipeline as stages
from detectors.core.errors import OutvoteError
from detectors.core.points import Series
from detectors.core.rules import Policy, Rule, Rules
from detectors.engine import Engine
from detectors.members import WINDOW, View
from detectors.stages.scoring import windows as kernels
from detectors.stages.scoring.windows import RING, SIGNIFICANCE
from detectors.state.snapshot import SNAPSHOT
from tests.support.subjects import LIVE, PAST, changed, distances, engine, judge, model, needs_torch, policy
from training.fitting import extract_features, fit
from training.replay import replay


@pytest.fixture(scope="module")
def rough():
    """A series with outliers, alone and in runs."""
    random = np.random.default_rng(0)
    outliers = np.convolve(random.random(len(PAST)) < 0.02, [1, 0.8]) * random.normal(0, 6, len(PAST) + 1)
    return Series("s", PAST.times, PAST.values + outliers[1:])


def windows_of(series):
    """Each point from the first that has enough of a window, that window in spreads, and the spread."""
    past = extract_features(series, model("residual"), Policy())
    for point in range(kernels.LEAST_POINTS - 1, 700):
        spread = past.expected["spread"][point]
        yield point, past.views[max(0, point + 1 - WINDOW) : point + 1, View.RESIDUAL] / spread, spread


def robust_z(window):
    deviation = stats.median_abs_deviation(window) * kernels.SPREAD_PER_MAD
    return (window[-1] - np.median(window)) / max(deviation, kernels.LEAST_SPREAD)


def from_the_midhinge(window):
    deviation = window[-1] - np.quantile(window, [0.25, 0.75]).mean()
    return deviation / max(stats.iqr(window) * kernels.SPREAD_PER_IQR, kernels.LEAST_SPREAD)


def from_trailing_average(window):
    return window[-1] - window[:-1][-kernels.TRAILING_POINTS :].mean()


def rosners_outliers(window):
    """The test as the NIST handbook gives it."""
    left, removed, outliers = list(range(len(window))), [], []
    for _ in range(kernels.MOST_OUTLIERS):
        n, deviates = len(left), np.abs(stats.zscore(window[left], ddof=1))
        t = stats.t.ppf(1 - SIGNIFICANCE / (2 * n), n - 2)
        removed.append(left.pop(deviates.argmax()))
        if deviates.max() > (n - 1) * t / np.sqrt((n - 2 + t**2) * n):
            outliers = list(removed)
    return outliers


@pytest.mark.parametrize(
    ("name", "textbook"), [("zscore", robust_z), ("iqr", from_the_midhinge), ("lowpass", from_trailing_average)]
)
def test_a_statistical_member_is_its_textbook_form(rough, name, textbook):
    found = distances(name, rough)
    for point, window, spread in windows_of(rough):
        assert found[point] == pytest.approx(textbook(window) * (spread if name == "lowpass" else 1), abs=1e-9)


def test_sesd_passes_its_critical_value_just_where_rosners_test_finds_an_outlier(rough):
    found = np.abs(distances("sesd", rough))
    critical = stats.t.ppf(1 - SIGNIFICANCE / (2 * WINDOW), WINDOW - 2) / kernels.SPREAD_PER_SIGMA
    verdicts = [
        (found[point] > critical, len(window) - 1 in rosners_outliers(window))
        for point, window, _ in windows_of(rough)
        if len(window) == WINDOW
    ]
    ours, rosners = np.transpose(verdicts)
    assert ours.tolist() == rosners.tolist() and ours.sum() > 5


def test_the_ordered_copy_follows_the_ring_through_repeated_values():
    running = engine("iqr", trained=False)
    values = np.random.default_rng(0).poisson(0.3, len(LIVE)) * (np.arange(len(LIVE)) > 50)
    for start in range(0, len(LIVE), 48):
        judge(running, Series("s", LIVE.times, values)[start : start + 48])
        [ring] = running._state.rings.rings
        size = min(ring["count"], WINDOW)
        assert ring["ordered"][:size].tolist() == sorted(ring["residuals"][:size])


@pytest.mark.parametrize("name", ["zscore", "lowpass", "knn"])
def test_accepting_a_new_level_is_not_another_incident(name):
    verdicts = judge(engine(name), changed(LIVE, 100, LIVE.values[100:] + 50))
    assert np.flatnonzero(verdicts.alert).tolist() == [100]
    assert not verdicts.anomaly[300:].any()


def test_series_that_read_no_window_pay_nothing():
    with mock.patch.object(stages, "_score_windows") as stage:
        plain = engine("default")
        judge(plain, LIVE)
    assert not stage.called
    assert "rings" not in model("default").warm_state and "rings" not in SNAPSHOT.decode(plain.snapshot()).state

    mixed = Engine(Rules([Rule(match="7", members=("zscore",))]))
    mixed.rows([str(number) for number in range(1000)])
    assert len(SNAPSHOT.decode(mixed.snapshot()).state["rings"].data) < 2 * RING.itemsize


def test_a_model_brings_the_window_that_ended_its_history():
    shaken = changed(PAST, len(PAST) - 4, PAST.values[-4:] + 10 * (-1) ** np.arange(4))
    scores = replay(LIVE, fit(shaken, policy("pca")), policy("pca")).score
    assert scores[0] > 1 > scores[WINDOW]


def test_a_switch_fills_the_new_models_window_with_the_points_since_its_training():
    late = engine("knn", trained=False)
    judge(late, LIVE[:20])
    late.install(model("knn"))
    assert judge(late, LIVE[20:]).score.tolist() == judge(engine("knn"), LIVE).score[20:].tolist()


@needs_torch
def test_a_forgotten_series_leaves_nothing_to_the_next_in_its_row():
    used = engine("sesd", "autoencoder")
    judge(used, LIVE)
    network = weakref.ref(used._state.networks[0][1])
    used.forget(used.rows(["s"]))
    gc.collect()
    assert network() is None and not used._state.rings

    fresh = engine("sesd", "autoencoder", trained=False)
    assert judge(used, LIVE).score.tolist() == judge(fresh, LIVE).score.tolist()
    assert len(used._state.rings.rings) == 1


@needs_torch
def test_a_checkpoint_with_rings_opens_when_the_model_is_gone_or_the_rules_have_changed():
    running = Engine(Rules([Rule(match="online*", members=("zscore",))]))
    running.install(model("autoencoder"))
    online = [Series(name, LIVE.times, LIVE.values) for name in ("online-changed", "online-kept")]
    for series in (LIVE, *online):
        judge(running, series[:200])

    rules = Rules([Rule(match="online-kept", members=("zscore",))])
    restored = Engine.restore(running.snapshot(), rules, lambda wanted: [None] * len(wanted))
    assert len(restored._state.rings) == 1 and not restored._state.networks
    assert judge(restored, online[1][200:]).score.tolist() == judge(running, online[1][200:]).score.tolist()
    for series in (LIVE, online[0]):
        assert judge(restored, changed(series, 400, [1000])[200:]).anomaly[200]


def test_a_checkpoint_whose_rings_are_cut_short_is_refused():
    running = engine("zscore", trained=False)
    judge(running, LIVE)
    stored = SNAPSHOT.decode(running.snapshot())
    cut = replace(
        stored, state=stored.state | {"rings": replace(stored.state["rings"], data=stored.state["rings"].data[:-8])}
    )
    with pytest.raises(OutvoteError, match="rings have the wrong size"):
        Engine.restore(SNAPSHOT.encode(cut), running.rules, lambda wanted: [])
