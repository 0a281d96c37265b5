import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from detectors.core.errors import OutvoteError
from detectors.core.points import Series
from detectors.engine import Engine
from detectors.neural import LENGTH
from tests.support.shapes import PER_DAY, days
from tests.support.subjects import LIVE, NEURAL, engine, judge, model, policy
from training.fitting import fit
from training.members import load_member, resolve
from training.replay import replay

torch = pytest.importorskip("torch")
from detectors.neural.architectures import Autoencoder  # noqa: E402
from training.members.neural import loop  # noqa: E402


def waves(count):
    """Windows of one sine wave at any phase, which two numbers describe."""
    return np.sin(np.arange(LENGTH) / 3 + np.random.default_rng(0).uniform(0, 2 * np.pi, (count, 1)))


@pytest.mark.parametrize("name", NEURAL)
def test_alone_it_flags_a_working_day_that_is_twice_as_busy_and_no_other_day(name):
    times = days(28)
    point = np.arange(len(times)) % PER_DAY
    working = (point >= 108) & (point < 216)
    values = np.where(working, 80, 20) * np.random.default_rng(0).uniform(0.9, 1.1, len(times))
    busy = working & (np.arange(len(times)) // PER_DAY == 24)
    series, split = Series("s", times, values * (1 + busy)), 14 * PER_DAY

    verdicts = replay(series[split:], fit(series[:split], policy(name)), policy(name))
    assert np.flatnonzero(verdicts.alert).tolist() == [np.argmax(busy) - split]
    assert verdicts.anomaly[busy[split:]].mean() > 0.9


@pytest.mark.parametrize("name", NEURAL)
def test_training_teaches_it_a_shape_so_that_another_of_the_same_size_stands_out(name):
    network = load_member(name).learn(waves(600), 12 if name == "tadgan" else 40)
    shuffled = np.random.default_rng(0).permuted(waves(100), axis=1)
    assert np.median(network.distances(shuffled)) > np.quantile(network.distances(waves(100)), 0.95)


def test_training_stops_early_on_noise_and_tells_of_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(loop, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(loop.log, "handlers", [caplog.handler])
    monkeypatch.setattr(loop.log, "propagate", False)
    with caplog.at_level(logging.INFO, loop.log.name):
        loop.train(Autoencoder, np.random.default_rng(0).normal(size=(300, LENGTH)), 1000)
    assert caplog.messages[0] == "Training Autoencoder: epoch 1 of at most 1000"
    assert 10 < len(caplog.messages) < 200


def test_the_callers_seed_and_threads_are_left_alone():
    torch.manual_seed(5)
    before = torch.get_rng_state().tolist(), torch.get_num_threads()
    load_member("autoencoder").learn(waves(100), 1)
    judge(engine("autoencoder"), LIVE)
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == before


@pytest.mark.parametrize("name", ["conv_ae", "deepant", "tadgan"])
def test_convolutions_are_fitted_repeatably_on_whichever_device_there_is(name):
    assert len({load_member(name).learn(waves(600), 2).to_bytes() for _ in range(2)}) == 1


def test_fits_in_threads_side_by_side_are_repeatable():
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: load_member("autoencoder").learn(waves(600), 5).to_bytes(), range(3)))) == 1


def test_without_torch_the_error_gives_the_install_command(monkeypatch):
    trained = model("autoencoder")
    monkeypatch.setitem(sys.modules, "torch", None)
    for attempt in (lambda: resolve(["full"]), lambda: Engine().install(trained)):
        with pytest.raises(OutvoteError, match=r"pip install '\.\[neural\]'"):
            attempt()


def test_other_members_are_scored_without_any_fitting_library(tmp_path):
    (tmp_path / "model").write_bytes(model("default", "sesd", "arima", "knn", "gmm").to_bytes())
    script = f"""
import sys
from detectors.engine import Engine
from detectors.model import Model
engine = Engine()
engine.install(Model.from_bytes(open("model", "rb").read()))
print(engine.process(engine.rows(["s"]), [{LIVE.times[0]}], [1e6]).anomaly)
print(sys.modules.keys() & {{"torch", "sklearn", "statsmodels", "pandas"}})
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["[", "True]", "set()"]
