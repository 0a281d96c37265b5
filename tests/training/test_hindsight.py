"""Retraining leaves out what was muted or reported, and takes feedback for labels."""

import numpy as np
import pytest

from detectors.answers.given import Feedback, Mark, Mute
from detectors.core.durations import DAY, MINUTE
from detectors.core.events import rfc3339
from detectors.core.points import Points, Series
from detectors.core.rules import Policy, Rules
from detectors.core.timestamps import to_datetime
from detectors.problems.events import TopSeries
from training.fitting import fit
from training.job.hindsight import Hindsight, Spans, without_reported
from training.job.options import TrainingOptions
from training.job.promotion import why_worse
from training.job.run import Result, train
from training.replay import replay
from training.store.archive import Archive, Ending, Opening
from training.store.registry import connect

START, STEP, PER_DAY = 1_767_571_200_000, 5 * MINUTE, 288
TIMES = START + STEP * np.arange(15 * PER_DAY)
HISTORY, OUTAGE = 3 * PER_DAY, slice(264, 464)


def steady():
    return Series("latency", TIMES, np.random.default_rng(3).normal(100, 1, len(TIMES)))


def with_outage():
    series = steady()
    series.values[OUTAGE] += np.random.default_rng(4).lognormal(6, 0.8, OUTAGE.stop - OUTAGE.start)
    return series


def retrained(series, hindsight=None, current=None, points=HISTORY):
    history = Points([series.name], np.zeros(points, np.int32), TIMES[:points], series.values[:points])
    [outcome] = train(
        history, Rules(), TrainingOptions(jobs=1, trials=12), current=lambda _: current, hindsight=hindsight
    )
    return outcome


def band(outcome):
    verdicts = replay(steady()[HISTORY : HISTORY + 50], outcome.model, Policy())
    return float(np.median(verdicts.upper - verdicts.lower))


def feedback(word, first, last):
    return Feedback(word, to_datetime(TIMES[first]), to_datetime(TIMES[last]), (Mark("latency", "plain"),))


@pytest.fixture
def archive(redis_url, request):
    def with_incident(reason):
        archive = Archive(connect(redis_url), f"{request.node.name}{reason}")
        opening = Opening(rfc3339(TIMES[OUTAGE.start]), TopSeries("latency", "spike", 500, 100, 9))
        archive.incidents.write({"id": opening}, {"id": Ending(rfc3339(TIMES[OUTAGE.stop + 12]), reason)})
        return archive

    return with_incident


def test_an_outage_that_was_reported_is_not_learned_unless_it_was_false_or_the_new_normal(archive):
    clean, series = band(retrained(steady())), with_outage()
    assert band(retrained(series, Hindsight([], archive("recovered")))) == pytest.approx(clean, rel=0.25)
    learned = band(retrained(series))
    assert learned > 4 * clean
    assert band(retrained(series, Hindsight([], archive("new_normal")))) == learned
    assert (
        band(retrained(series, Hindsight([feedback("false", OUTAGE.start, OUTAGE.start + 9)], archive("recovered"))))
        == learned
    )


def test_what_the_current_model_would_report_is_left_out_round_after_round():
    series, clean = with_outage(), retrained(steady())
    current = clean.model
    for _ in range(2):
        outcome = retrained(series, current=current)
        assert outcome.result == Result.FITTED and band(outcome) == pytest.approx(band(clean), rel=0.25)
        current = outcome.model


def test_a_refit_whose_band_an_outage_has_blown_up_is_refused():
    spoiled, clean = with_outage()[:HISTORY], steady()[:HISTORY]
    assert "times as wide" in why_worse(fit(spoiled), fit(clean), spoiled, Policy())
    assert why_worse(fit(clean), fit(spoiled), clean, Policy()) is None


def test_muted_points_are_not_learned():
    mute = Mute("lat*", to_datetime(TIMES[OUTAGE.start]), f"{5 * (OUTAGE.stop - OUTAGE.start)}m")
    first, second = (retrained(each, Hindsight([mute])).model for each in (steady(), with_outage()))
    assert (first.baseline, first.members) == (second.baseline, second.members)
    assert len({replay(steady()[HISTORY:], each, Policy()).score.tobytes() for each in (first, second)}) == 1


@pytest.mark.parametrize(("days", "left_out"), [((3, 10), True), ((3, 6, 10), False)])
def test_what_is_reported_at_the_same_hour_on_three_days_is_a_habit_and_is_learned(days, left_out):
    spans = Spans(reported=[(START + day * DAY, START + day * DAY + 30 * MINUTE) for day in days])
    assert (without_reported(steady(), spans, None, Policy()).muted is not None) == left_out


def test_real_and_missed_count_as_labels_in_tuning():
    series, rows = steady(), range(2 * PER_DAY, 14 * PER_DAY, 410)
    series.values[list(rows)] += 9
    assert retrained(series, points=len(series)).tuning is None
    words = [feedback(("real", "missed")[row % 3 == 0], row, row) for row in rows]
    assert retrained(series, Hindsight(words), points=len(series)).tuning.default_f1 > 0.7
