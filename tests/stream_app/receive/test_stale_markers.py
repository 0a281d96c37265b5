"""Series that end with a stale marker, through a shard and the correlator."""

import msgspec
import numpy as np
import pytest

from detectors.core.points import Declared
from detectors.groups.strength.presence import Presence
from stream_app.formats.native import encode_points
from tests.stream_app.correlate.test_correlation import PER_HOST, SERIES, Flow
from tests.support import fleet

END, STEPS = 20, 50
POINTS = fleet.live(SERIES, STEPS, spike_share=0, per_host=PER_HOST)
HOST = POINTS.names[:PER_HOST]


def at(step):
    return fleet.START + step * fleet.STEP


def send(flow, names, step, value, declared=Declared.NOTHING):
    columns = (np.full(len(names), each) for each in (at(step), value, declared))
    flow.flow.inputs[0] += [(message, flow.flow.clock) for message in encode_points(names, *columns)]


def play(flow, away, extra, points=POINTS, backlog=False):
    """The first host sends nothing in the steps `away`. `extra` has, by step, the step of a marker sent then."""
    for step in range(STEPS):
        flow.flow.produce(points[(points.times == at(step)) & ((points.series >= PER_HOST) | (step not in away))])
        if step in extra:
            send(flow, HOST, extra[step], np.nan, Declared.STALE)
        if not backlog:
            flow.second()
    for _ in range(30):
        flow.second()


def silent(flow):
    return [event["series"] for event in flow.flow.events("silent") if event["event"] == "opened"]


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("backlog", [False, True])
@pytest.mark.parametrize("marked", [False, True])
def test_a_host_that_ends_is_silent_only_without_markers(marked, backlog, keyed, pipeline):
    flow = Flow(pipeline, silent_grace="2s", keyed=keyed)
    play(flow, range(END, STEPS), {END: END} if marked else {}, backlog=backlog)
    assert (silent(flow), flow.titles()) == (([], []) if marked else (HOST, ["web0 stopped sending (5 series)"]))


def test_a_series_that_sends_again_is_awaited_again_even_if_its_marker_is_repeated(pipeline):
    flow = Flow(pipeline, silent_grace="2s")
    play(flow, {10, 11, 12, *range(30, STEPS)}, {10: 10, 29: 10})
    assert (silent(flow), flow.titles()) == (HOST, ["web0 stopped sending (5 series)"])


def test_a_marker_resolves_what_is_open_and_a_restart_anywhere_gives_the_same_events(pipeline):
    flow, points = Flow(pipeline, silent_grace="2s"), POINTS[np.arange(len(POINTS))]
    points.values[(points.times >= at(END - 4)) & (points.series < PER_HOST)] += 100
    play(flow, range(END, STEPS), {END: END}, points)
    incidents, problems = flow.flow.events(), flow.events()
    last = {event["series"]: (event["event"], event.get("reason")) for event in incidents}
    assert [last[name] for name in HOST] == [("resolved", "retired")] * PER_HOST
    assert (problems[-1]["event"], problems[-1]["reason"]) == ("resolved", "retired")
    for cut in range(END - 2, END + 12):
        before = flow.flow.detect(shard := flow.flow.shard(), cut).events
        assert msgspec.to_builtins(before + flow.flow.detect(flow.flow.shard(shard.checkpoint())).events) == incidents
        before = flow.events(correlation := flow.correlation(), cut)
        assert before + flow.events(flow.correlation(correlation.checkpoint())) == problems


def fail_scrapes(pipeline, down, removed=STEPS, lost=0):
    """As Prometheus tells of a target that is down in some steps, and may be removed or come back with fewer series."""
    flow, up = Flow(pipeline, silent_grace="2s"), ['up{host="web0"}']
    for step in range(STEPS):
        if step == down.start:
            send(flow, HOST, step, np.nan, Declared.STALE)
        if step <= removed:
            send(flow, up, step, float(step not in down), Declared.STALE if step == removed else Declared.GAUGE)
        first = 0 if step < down.start else PER_HOST if step in down else lost
        flow.second(POINTS[(POINTS.times == at(step)) & (POINTS.series >= first)])
    for _ in range(10):
        flow.second()
    assert silent(flow) == []
    return flow


def test_a_target_that_is_down_pages_once_until_it_is_removed_and_a_restart_changes_nothing(pipeline):
    flow = fail_scrapes(pipeline, range(END, STEPS), removed=40)
    events = flow.events()
    pages = [event for event in events if event["severity"] == "page"]
    assert len({event["problem"] for event in pages}) == 1 and "web0 stopped sending" in pages[0]["title"]
    assert (pages[-1]["event"], pages[-1]["reason"]) == ("resolved", "retired")
    for cut in range(END - 2, STEPS, 3):
        before = flow.events(correlation := flow.correlation(), cut)
        assert before + flow.events(flow.correlation(correlation.checkpoint())) == events


@pytest.mark.parametrize(
    "story",
    [{"down": range(END, STEPS), "removed": END + 2}, {"down": range(END, END + 1), "lost": 3}],
    ids=["a pod that fails its last scrapes", "a restart after which some series are gone"],
)
def test_failed_scrapes_that_are_no_outage_leave_nothing_silent(story, pipeline):
    flow = fail_scrapes(pipeline, **story)
    events = flow.events(correlation := flow.correlation())
    assert not [event for event in events if event["severity"] == "page" or "stopped" in event["title"]]
    known = correlation.correlator.fleet
    assert set(known.signals["presence"][~known.places["is_relation"]]) == {Presence.SENDING, Presence.RETIRED}
