"""False quiets the like of an episode, real keeps it loud, and missed makes it page."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Reason, Remark
from detectors.engine import Engine
from tests.detectors.answers.episodes import alerts, judged, one_series, word_on_problem, word_on_steps
from tests.support import fleet
from tests.support.groups import Plain, at, pods
from tests.support.problems import PAGING, pages, time_of
from training.evaluation.backtest import Backtest
from training.evaluation.problems import correlate

DEPLOY = np.array([0.5, 1.0, 0.7, 0.3])


def with_deploys(heights, apart=230):
    series = one_series(apart * (len(heights) + 1))
    for number, height in enumerate(heights, 1):
        series.values[number * apart : number * apart + len(DEPLOY)] += height * DEPLOY
    return series


def test_four_deploy_spikes_called_false_quiet_the_fifth():
    series = with_deploys([30, 38, 27, 33, 41])
    verdicts = judged(series)
    assert alerts(verdicts) == [230, 460, 690, 920, 1150]
    words = [word_on_steps("false", verdicts, first, first + 5, given=1000) for first in alerts(verdicts)[:4]]
    answered = judged(series, *words)
    assert alerts(answered) == [230, 460, 690, 920]
    assert answered.remarks[1151] & Remark.EXCUSED and answered.value[1151] <= answered.upper[1151]


@pytest.mark.parametrize(
    ("height", "steps", "told_within"),
    [(60, 3, 0), (30, 40, 14), (-30, 3, 0)],
    ids=["twice as high", "ten times as long", "the other way"],
)
def test_what_is_clearly_worse_or_different_stays_loud(height, steps, told_within):
    series = with_deploys([30, 0])
    series.values[460 : 460 + steps] += height
    _, second = alerts(judged(series, word_on_steps("false", judged(series), 230, 235)))
    assert 460 <= second <= 460 + told_within


def test_a_real_outage_is_not_cut_short_when_it_eases_to_the_size_of_a_false_one():
    series = with_deploys([30, 0])
    series.values[460:466] += [90, 90, 30, 30, 30, 30]
    assert judged(series, word_on_steps("false", judged(series), 230, 235)).anomaly[460:466].all()


def test_a_hard_limit_is_not_quieted():
    series = with_deploys([30, 60])
    false = word_on_steps("false", judged(series), 460, 465, given=240)
    assert alerts(judged(series, false)) == [230]
    assert alerts(judged(series, false, policy=Policy(above=series.values[461] - 1)))[-1] == 461


def test_episodes_vote():
    series = with_deploys([30, 30, 30, 30])
    verdicts = judged(series)

    def is_loud(*words):
        given = [word_on_steps(word, verdicts, 230 * n, 230 * n + 5, given=800) for n, word in enumerate(words, 1)]
        return judged(series, *given).alert[920:].any()

    assert [is_loud("false"), is_loud("false", "real"), is_loud("false", "real", "false")] == [False, True, False]


def test_an_open_incident_that_is_called_false_resolves_and_may_go_on():
    series = one_series(600)
    series.values[100:] += 30
    verdicts = judged(series, word_on_steps("false", judged(series), 100, 110))
    assert alerts(verdicts) == [100]
    assert verdicts.reason[111] == Reason.MUTED


def test_what_was_missed_alerts_the_next_time_and_noise_does_not():
    series = one_series(2000)
    for first in 1000, 1500:  # each just short of an alert
        while not judged(series).anomaly[first]:
            series.values[first] += 0.2
        series.values[first] -= 0.2
    verdicts = judged(series)
    assert alerts(verdicts) == []
    answered = judged(series, word_on_steps("missed", verdicts, 995, 1005))
    assert alerts(answered) == [1500] and answered.value[1500] > answered.upper[1500]
    assert word_on_steps("missed", verdicts, 0, 900).marks[0].shape == "plain"


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restores_change_no_verdict(seed):
    series, random = with_deploys([30, 25, 35, 70]), np.random.default_rng(seed)
    false = word_on_steps("false", judged(series), 230, 235)
    engine, scores = Engine(), []
    engine.install(fleet.model("cpu", version=1))
    for part in np.split(np.arange(len(series)), np.sort(random.choice(range(1, len(series)), 12, replace=False))):
        engine = Engine.restore(engine.snapshot(), None, lambda wanted: [fleet.model("cpu", version=1)] * len(wanted))
        engine.answers.set([false])
        scores += engine.process(
            engine.rows(["cpu"] * len(part)), series.times[part], series.values[part]
        ).score.tolist()
    assert scores == judged(series, false).score.tolist()


def first_record(shop):
    return next(correlate(Backtest.run(shop.points(), shop.models(Rules()), Rules()), PAGING)[1])


@pytest.fixture
def shop():
    return Plain(pods(["cart", "checkout"], 14), 330)


def test_a_false_page_quiets_all_its_series_and_not_only_the_top_ones(shop):
    for first, height in (40, 40), (140, 45), (240, 120):
        shop.values[first : first + 4, shop.where("latency", "checkout")] += height
    assert len(pages(shop.problems())) == 3
    answered = shop.problems(answers=[word_on_problem("false", first_record(shop), 70)])
    assert [time_of(event) // at(100) for event in answered if event.event == "opened"] == [0, 1]
    assert at(240) <= time_of(pages(answered)[1]) <= at(242)


@pytest.mark.parametrize("change", [40, np.nan], ids=["a shift", "a dead pod"])
def test_an_open_page_that_is_called_false_resolves_and_stays_so(shop, change):
    shop.values[40:, shop.where("checkout-7")] += change
    events = shop.problems(answers=[word_on_problem("false", first_record(shop), 55)])
    assert len({event.problem for event in events}) == 1
    assert (events[-1].reason, time_of(events[-1])) == ("muted", at(56))


def test_a_false_silence_quiets_one_as_long_and_not_a_far_longer_one(shop):
    for first, steps in (40, 10), (120, 12), (200, 100):
        shop.values[first : first + steps, shop.where("checkout-7")] = np.nan
    assert len(pages(shop.problems())) == 3
    _, last = pages(shop.problems(answers=[word_on_problem("false", first_record(shop), 80)]))
    assert at(215) < time_of(last) < at(230)


def test_a_missed_incident_pages_the_next_time():
    shop = Plain(["cpu", *pods(["cart"], 10)], 300)
    shop.values[[50, 200], 0] += 12
    assert pages(shop.problems()) == []
    series = next(shop.points().by_series())
    [page] = pages(shop.problems(answers=[word_on_steps("missed", judged(series), 48, 52)]))
    assert (time_of(page), page.top[0].series) == (at(200), "cpu")


def test_a_shift_that_never_ends_is_told_however_long_the_false_one_was():
    series = one_series(1600)
    series.values[100:250] += 30
    series.values[900:] += 30
    answered = judged(series, word_on_steps("false", judged(series), 100, 260))
    assert next(row for row in alerts(answered) if row >= 900) in range(950, 1090)


def test_a_problem_is_marked_with_its_own_length(shop):
    shop.values[40:52, shop.where("checkout-7")] += 40
    lengths = [mark.seconds / 300 for mark in word_on_problem("false", first_record(shop), 99).marks]
    assert 10 <= np.median(lengths) <= 12


def test_feedback_on_pods_holds_for_the_pods_that_replace_them_and_that_on_hosts_does_not():
    series = with_deploys([30, 30])
    false = word_on_steps("false", judged(series), 230, 235)

    def is_quieted(called_false, name):
        marks = tuple(replace(mark, series=called_false) for mark in false.marks)
        return alerts(judged(dataclasses.replace(series, name=name), replace(false, marks=marks))) == [230]

    assert is_quieted('cpu{pod="a-1",service="a"}', 'cpu{pod="a-2",service="a"}')
    assert not is_quieted('cpu{pod="a-1",service="a"}', 'cpu{pod="b-1",service="b"}')
    assert not is_quieted('cpu{host="web1"}', 'cpu{host="web2"}')
