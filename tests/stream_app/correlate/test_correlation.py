"""From messages to problem events, through a shard and the correlator, with a clock that the test moves."""

import msgspec
import numpy as np
import pytest

from detectors.core.durations import DAY
from stream_app.correlate.correlation import Correlation, Output
from stream_app.updates.models import ModelUpdateFeed
from stream_app.wire.reports import EVIDENCE_RECORD, encode_reports
from tests.support import fleet
from tests.support.pipeline import as_messages

SERIES, PER_HOST, STEPS = 30, 5, 70


def outage(start=30):
    points = fleet.live(SERIES, start + STEPS - 30, spike_share=0, per_host=PER_HOST)
    steps = (points.times - fleet.START) // fleet.STEP
    points.values[(steps >= start) & (steps < start + 6) & (points.series < PER_HOST)] += 100
    return points, steps


class Flow:
    def __init__(self, pipeline, **settings):
        self.flow = pipeline(**settings)
        self.reports = self.flow.evidence
        groups = map(self.flow.redis.groups.publish, fleet.group_models(SERIES, PER_HOST))
        self.models = [*self.flow.train(fleet.names(SERIES, PER_HOST)), *groups]
        self.shard = self.flow.shard()

    def second(self, points=None, partition=0):
        if points is not None:
            self.flow.produce(points, partition)
        self.flow.idle(1)
        start, out = self.shard.offset, self.flow.detect(self.shard)
        self.reports += encode_reports(out.forwarded, {0: self.shard.standing(start)})

    def stream(self, points, steps, idle=10):
        for step in np.unique(steps):
            self.second(points[steps == step])
        for _ in range(idle):
            self.second()

    def correlation(self, checkpoint=None):
        correlation = Correlation(self.flow.config, self.flow.redis.groups.load, checkpoint)
        correlation.change_models(ModelUpdateFeed.of_groups(self.flow.redis).wait_for_updates()[0])
        return correlation

    def events(self, correlation=None, until=None):
        correlation, out = correlation or self.correlation(), Output()
        correlation.apply(as_messages(self.reports[correlation.offset : until], correlation.offset), out)
        return msgspec.to_builtins(out.events)

    def titles(self):
        return [event["title"] for event in self.events() if event["event"] == "opened" and event["severity"] == "page"]


@pytest.fixture
def flow(pipeline):
    return Flow(pipeline)


@pytest.mark.parametrize("seed", range(3))
def test_points_in_any_order_within_hold_give_the_events_of_a_backtest(seed, flow):
    (points, steps), random = outage(), np.random.default_rng(seed)
    delayed = steps + random.integers(0, 4, len(steps))
    for second in range(STEPS + 15):
        part = points[delayed == second]
        flow.second(part, random.integers(2, size=len(part)))
    assert fleet.by_problem(flow.events()) == fleet.expected_problems(*flow.models, points) != {}


def test_a_second_that_every_series_has_reported_is_not_held(flow):
    points, steps = outage()
    flow.stream(points[steps < 32], steps[steps < 32], idle=0)
    assert [event["severity"] for event in flow.events()][-1] == "page"


def test_a_restart_at_any_report_gives_the_same_events(flow):
    flow.stream(*outage())
    whole = flow.events()
    for cut in range(0, len(flow.reports), 6):
        before = flow.events(correlation := flow.correlation(), cut)
        assert before + flow.events(flow.correlation(correlation.checkpoint())) == whole != []


def test_evidence_that_a_shard_reports_again_counts_once(flow):
    points, steps = outage()
    flow.stream(points[steps < 20], steps[steps < 20], idle=0)
    checkpoint = flow.shard.checkpoint()
    flow.stream(points[(steps >= 20) & (steps < 33)], steps[(steps >= 20) & (steps < 33)], idle=0)
    flow.shard = flow.flow.shard(checkpoint)
    flow.stream(points[steps >= 33], steps[steps >= 33], idle=20)
    assert fleet.by_problem(flow.events()) == fleet.expected_problems(*flow.models, points)


def test_a_host_that_is_far_behind_the_others_still_pages_and_is_not_silent(flow):
    points, steps = outage()
    flow.stream(points, steps + 20 * (points.series < PER_HOST), idle=0)
    (title,) = [title for title in flow.titles() if "web0" in title]
    assert "times the usual" in title


def test_a_clock_that_is_years_ahead_stops_no_problem_from_opening_and_ending(flow):
    points, steps = outage()
    points.times[(points.series == SERIES - 1) & (steps >= 15) & (steps < 25)] += 1500 * DAY
    flow.stream(points, steps)
    paged = [event for event in flow.events() if event["severity"] == "page"]
    assert [(event["labels"], event["timestamp"][:10]) for event in paged] == [({"host": "web0"}, "2025-01-01")] * 2
    assert paged[-1]["reason"] == "recovered"


@pytest.mark.parametrize("points_ahead", [1, 6])
def test_the_clock_follows_a_whole_fleet_that_was_ahead_back(points_ahead, flow):
    points, steps = outage(start=150)
    points.times[(steps >= 15) & (steps < 15 + points_ahead)] += DAY
    for step in range(steps[-1]):
        flow.flow.clock = fleet.START + step * fleet.STEP
        flow.second(points[steps == step])
        for _ in range(9):
            flow.second()
    paged = [event for event in flow.events() if event["severity"] == "page" and event["labels"] == {"host": "web0"}]
    assert paged[-1]["event"] == "resolved"


def test_a_checkpoint_between_names_and_their_evidence_loses_none(flow):
    flow.stream(*outage())
    cut = 1 + next(
        number for number, each in enumerate(flow.reports) if getattr(EVIDENCE_RECORD.decode(each), "names", None)
    )
    flow.events(correlation := flow.correlation(), cut)
    out = Output()
    flow.correlation(correlation.checkpoint()).apply(as_messages(flow.reports[cut:], cut), out)
    assert out.points == SERIES * STEPS


def test_a_dead_host_retires_when_its_models_are_deleted_or_it_is_excluded(flow):
    points, steps = outage()
    alive = (points.series >= PER_HOST) | (steps < 20)
    flow.stream(points[alive & (steps < 45)], steps[alive & (steps < 45)])
    assert flow.titles() == ["web0 stopped sending (5 series)"]
    flow.events(correlation := flow.correlation())
    checkpoint, config = correlation.checkpoint(), flow.flow.config

    flow.stream(points[alive & (steps >= 45) & (steps < 60)], steps[alive & (steps >= 45) & (steps < 60)])
    assert flow.events(correlation) == []
    flow.flow.config = config.model_copy(update={"exclude": ["*web0*"]})
    assert [event["reason"] for event in flow.events(flow.correlation(checkpoint))] == ["retired"]
    for name in points.names[:PER_HOST]:
        flow.flow.registry.delete(name)
    flow.stream(points[alive & (steps >= 60)], steps[alive & (steps >= 60)])
    assert [event["reason"] for event in flow.events(correlation)] == ["retired"]


def test_a_flood_of_one_off_names_takes_bounded_room_and_hides_no_outage(pipeline):
    flow, (points, steps) = Flow(pipeline, max_series=400), outage()
    for step in range(STEPS):
        junk = fleet.live(25, 1)
        junk.times[:], junk.names[:] = fleet.START + step * fleet.STEP, [f"junk{step}.{n}" for n in range(25)]
        flow.flow.produce(junk)
        flow.second(points[steps == step])
    events = flow.events(correlation := flow.correlation())
    assert len(correlation.correlator.fleet.names) <= 800
    assert next(event["labels"] for event in events if event["severity"] == "page") == {"host": "web0"}
