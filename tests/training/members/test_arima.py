from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from detectors.members import View
from detectors.model import unpack
from tests.support.agreement import linear_filter
from tests.support.subjects import history
from training.members import arima


@pytest.mark.parametrize(("memory", "d"), [(0.7, 0), (1.0, 1)])
def test_it_recovers_the_process_and_differences_only_a_random_walk(memory, d):
    views = history().views.copy()
    views[:, View.RESIDUAL] = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=len(views)))
    member = arima.fit(replace(history(), views=views))
    assert member.parameters["d"] == d
    assert unpack(member.numbers)[-2:] == pytest.approx([-memory, 1], abs=0.2)


def test_a_differenced_process_agrees_with_the_library():
    linear_filter(arima.fit(history(), p=1, d=1, q=1))
