"""One page for each outage, and next to none otherwise, in a trained fleet with awkward series."""

import re

import msgspec
import numpy as np
import pytest

from detectors.core.durations import DAY, HOUR
from detectors.core.names import keys_of
from detectors.core.records import take
from detectors.core.rules import Paging, Rules
from detectors.correlator import Correlator
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.groups.strength.presence import Presence
from tests.support.hosts import START, Hosts
from tests.support.problems import fit_all, pages, problems_in, time_of
from training.evaluation.backtest import Backtest
from training.evaluation.problems import find_problems

LIVE, FAULTS = START + 8 * DAY, START + 15 * DAY
HOSTS = Hosts(10, 18, seed=7)
HOSTS.plant_all(FAULTS + HOUR)


@pytest.fixture(scope="module")
def backtest():
    return Backtest.run(HOSTS.points(LIVE), fit_all(HOSTS.points(end=LIVE)), Rules())


@pytest.fixture(scope="module")
def events(backtest):
    return find_problems(backtest, Paging())


def pages_for(fault, events):
    return [page for page in pages(events) if fault.start <= time_of(page) < fault.start + 8 * HOUR]


def test_a_healthy_week_gives_at_most_two_pages(events, backtest):
    assert backtest.verdicts.alert[backtest.verdicts.times < FAULTS].sum() > 100
    assert sum(time_of(page) < FAULTS for page in pages(events)) <= 2


@pytest.mark.parametrize("fault", HOSTS.faults, ids=lambda fault: fault.name)
def test_each_fault_gives_its_pages_in_time_and_they_resolve(fault, events):
    found = pages_for(fault, events)
    assert len(found) == fault.pages
    for page in found:
        assert time_of(page) < (fault.start + 3 * HOSTS.step if fault.wide else fault.end)
        assert any(f'"{host}"' in page.top[0].series for host in fault.hosts)
        last = [event for event in events if event.problem == page.problem][-1]
        assert (last.event, last.reason, last.severity) == ("resolved", "recovered", "page")
        assert time_of(last) >= fault.end


def test_titles_say_what_and_where(events):
    titles = {fault.name: [page.title for page in pages_for(fault, events)] for fault in HOSTS.faults}
    assert titles["a host stops sending"] == ["host4 stopped sending (20 series)"]
    assert re.fullmatch(
        r"latency is [\d.]+ times the usual on [45] of 5 hosts of service1", *titles["one metric on many hosts"]
    )
    assert titles["CPU per request up by a quarter"][0].startswith("cpu is 2")
    assert titles["CPU per request up by a quarter"][0].endswith("implies on host2")


def test_an_untrained_fleet_pages_for_outages_and_seldom_otherwise():
    events = problems_in(HOSTS.points(FAULTS - 7 * DAY))
    assert sum(time_of(page) < FAULTS for page in pages(events)) <= 2
    assert [len(pages_for(fault, events)) for fault in HOSTS.faults if fault.wide] == [1, 2, 1]


@pytest.mark.parametrize("seed", range(3))
def test_events_depend_on_neither_batches_nor_order_nor_restarts(seed, backtest, events):
    random, verdicts, names = np.random.default_rng(seed), backtest.verdicts, backtest.points.names
    gaps = np.array([backtest.models[name].usual_gap if name in backtest.models else UNTRAINED for name in names])
    evidence = evidence_of(verdicts, keys_of(names)[verdicts.rows], gaps[verdicts.rows])
    evidence = take(evidence, np.lexsort((random.random(len(evidence)), evidence["time"])))
    cuts = np.sort(np.append(random.integers(FAULTS, HOSTS.times[-1], 60), random.integers(LIVE, FAULTS, 5)))
    correlator, found = Correlator(Rules(), Paging()), []
    for model in random.permutation(backtest.groups):
        correlator.install(model)
    for part in np.split(evidence, np.searchsorted(evidence["time"], cuts)):
        correlator.fleet.admit(random.permutation(names).tolist())
        found += correlator.process(part)
        stored = correlator.snapshot(correlator.fleet.signals["presence"] != Presence.ABSENT)
        correlator = Correlator(Rules(), Paging())
        correlator.restore(stored)
    assert msgspec.to_builtins(found) == msgspec.to_builtins(events)


def test_events_are_few_and_each_has_its_own_id(events):
    assert len({event.id for event in events}) == len(events) < 3 * len({event.problem for event in events})
