from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

from detectors.core.errors import OutvoteError
from detectors.core.points import Declared
from detectors.core.rules import Rules
from outvote.local import LOOPBACK
from tests.support.history import DAY, long_frame, points_of
from training.job import executors, run
from training.job.options import TrainingOptions
from training.job.run import Result

POINTS = points_of(long_frame(["a", "b", "c"], days=3))


def outcomes(points=POINTS, training_options=TrainingOptions(), **options):  # noqa: B008
    return {outcome.series: outcome for outcome in run.train(points, Rules(), training_options, **options)}


def test_one_bad_series_is_reported_and_does_not_stop_the_rest(monkeypatch):
    def fit(series, *arguments, fit=run.fit):
        if series.name == "a":
            raise np.linalg.LinAlgError("singular")
        return fit(series, *arguments)

    monkeypatch.setattr(run, "fit", fit)
    found = outcomes(POINTS[: 2 * 3 * DAY + 5])
    assert [found[name].result for name in "abc"] == [Result.FAILED, Result.FITTED, Result.ONLINE]
    assert found["a"].reason == "LinAlgError: singular"
    assert "5" in found["c"].reason
    assert "needs" in found["c"].reason


def test_missing_values_give_the_model_that_their_absence_gives():
    gaps = np.arange(len(POINTS)) % DAY >= DAY - 3
    assert outcomes(replace(POINTS, values=np.where(gaps, np.nan, POINTS.values))) == outcomes(POINTS[~gaps])


def test_a_series_that_its_producer_calls_a_counter_is_fitted_as_one():
    found = outcomes(declared={"a": Declared.COUNTER})
    assert [found[name].model.counter for name in "ab"] == [True, False]


def test_a_pool_gives_the_same_models(monkeypatch):
    alone = outcomes()
    monkeypatch.setattr(run, "POINTS_PER_PROCESS", 1)
    monkeypatch.setattr(run, "fit", None)  # so only other processes can succeed
    assert outcomes(training_options=TrainingOptions(jobs=2)) == alone


@pytest.mark.parametrize(
    ("cores", "series", "jobs", "processes"),
    [(64, 10_000, None, 5), (64, 1000, None, 7), (2, 10_000, None, 2), (64, 10_000, 32, 32), (64, 20, None, 1)],
)
def test_memory_bounds_the_processes_unless_their_number_is_given(monkeypatch, cores, series, jobs, processes):
    monkeypatch.setattr(run, "cpu_count", lambda: cores)
    assert run.count_processes(series, series * 4032, False, TrainingOptions(jobs=jobs)) == processes


def test_a_dask_cluster_gives_the_same_models(monkeypatch):
    alone = outcomes()
    monkeypatch.setattr(run, "fit", None)
    with LocalCluster(n_workers=1, threads_per_worker=1, host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0") as cluster:
        assert outcomes(training_options=TrainingOptions(dask=cluster.scheduler_address)) == alone


def test_an_unreachable_dask_scheduler_is_named(monkeypatch, dead_address):
    monkeypatch.setattr(executors, "DASK_SECONDS", 0.2)
    with pytest.raises(OutvoteError, match=f"no Dask scheduler answers at {dead_address}"):
        outcomes(training_options=TrainingOptions(dask=dead_address))


class TestRefit:
    week = points_of(long_frame(["a"]))

    def refit(self, points):
        current = outcomes(self.week)["a"].model
        return outcomes(points, current=lambda series: current)["a"]

    def test_the_same_history_replaces_the_model(self):
        assert self.refit(self.week).result == Result.FITTED

    def test_a_series_that_has_changed_gets_its_new_model(self):
        assert self.refit(replace(self.week, values=500 - 3 * self.week.values)).result == Result.FITTED

    def test_too_short_a_history_for_the_known_season_does_not(self):
        outcome = self.refit(self.week[-DAY // 2 :])
        assert (outcome.result, outcome.model.points) == (Result.KEPT, len(self.week))
        assert "period of 1d" in outcome.reason

    def test_a_spoiled_history_does_not(self):
        values = self.week.values.copy()
        values[: 5 * DAY] = np.roll(values[: 5 * DAY], DAY // 2)
        outcome = self.refit(replace(self.week, values=values))
        assert outcome.result == Result.KEPT
        assert "misses the latest points" in outcome.reason
