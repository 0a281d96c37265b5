"""The console's journal and its index of series, against the plainest way to the same answers."""

import numpy as np
import pytest

from detectors.core.names import keys_of
from detectors.core.points import FOREVER, NEVER
from detectors.core.records import records_of
from outvote.console.api.charts import chart_of
from outvote.console.state.journal import Pile, RecentJournal, thin
from outvote.console.state.series import SeriesIndex
from outvote.console.state.stops import STOP, Stop
from outvote.oncall.journal import Entries
from stream_app.wire.details import Details
from tests.outvote.console.archives import MEMBERS, verdicts

NAMES = [f'cpu{{host="web{number}"}}' for number in range(50)]


def reports(random, count):
    for time in range(count):
        names = random.choice(NAMES, random.integers(1, len(NAMES)), replace=False).tolist()
        yield Entries(*verdicts(keys_of(names), time, random))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("most_bytes", [100_000, 10**9])
def test_the_journal_keeps_the_latest_whole_within_its_bound_however_it_was_filled(seed, most_bytes):
    random, journal = np.random.default_rng(seed), RecentJournal(most_bytes)
    parts, joined_at = list(reports(random, 300)), random.integers(250, 300)
    for offset in range(joined_at, 300):
        journal.add(journal.live, parts[offset], (1, offset))
    for end in range(joined_at, 0, -20):
        pile = Pile()
        for offset in range(max(end - 20, 0), end):
            journal.add(pile, parts[offset], (1, offset))
        journal.seal(pile, (1, end - 1))
        assert journal.size <= most_bytes

    held = journal.read(NAMES, NEVER, FOREVER)
    first = held.evidence["time"][0]
    assert journal.is_full == (first > 0) == (most_bytes < 10**9)
    assert first == 0 or journal.size > 0.7 * most_bytes
    assert journal.covers(first + 30) and not journal.covers(first - 1)
    start, end, names = *sorted(random.integers(first, 300, 2)), NAMES[seed : seed + 3]
    expected, found = Entries.join(parts[start : end + 1]), journal.read(names, start, end)
    expected = expected[np.isin(expected.evidence["key"], keys_of(names))]
    assert [found.point(at) for at in range(len(found))] == [expected.point(at) for at in range(len(expected))]


@pytest.mark.parametrize("seed", range(4))
def test_the_index_has_each_series_latest_verdict_in_whatever_order_they_came(seed):
    random, index = np.random.default_rng(seed), SeriesIndex(100)
    parts = list(reports(random, 30))
    for at in random.permutation(len(parts)):
        index.add_verdicts(parts[at].evidence)
    index.add_names([*NAMES, "unheard"])
    whole = Entries.join(parts)
    scores = {name: whole.of_series(name).evidence["score"][-1] for name in NAMES}
    assert index.search("", None, "score") == [*sorted(NAMES, key=scores.get, reverse=True), "unheard"]
    assert index.search(NAMES[1].upper(), None, "name") == index.search("host=web1", None, "name") == NAMES[1:2]


def test_a_flood_of_names_is_bounded_and_pushes_out_no_series_that_sends():
    index = SeriesIndex(len(NAMES))
    index.add_names(NAMES)
    index.add_verdicts(verdicts(keys_of(NAMES), 0, np.random.default_rng(0))[0])
    index.add_names([f"once{number}" for number in range(1000)])
    assert len(index) <= 2 * len(NAMES) and all(name in index for name in NAMES)


def test_a_stop_holds_until_a_later_point_and_a_flood_of_stops_is_bounded():
    random, index, names = np.random.default_rng(0), SeriesIndex(10), NAMES[:4]
    index.add_names(names)
    index.add_stops(records_of(STOP, (keys_of(names[:3]), [11, 15, 9], [Stop.STALE, Stop.SILENT, Stop.SILENT])))
    index.add_verdicts(verdicts(keys_of(names), 10, random, off=names[:1])[0])
    assert index.latest(keys_of(names))[1].tolist() == [Stop.STALE, Stop.SILENT, Stop.NONE, Stop.NONE]
    assert index.search("", None, "score")[::3] == [names[1], names[0]]
    index.add_verdicts(verdicts(keys_of(names), 16, random)[0])
    assert not index.latest(keys_of(names))[1].any()
    index.add_stops(records_of(STOP, (keys_of(NAMES), 20, Stop.STALE)))
    assert 0 < np.count_nonzero(index.latest(keys_of(NAMES))[1]) <= 20


def test_a_long_course_keeps_its_extremes_and_a_vote_stays_with_its_member_through_a_change_of_model():
    random, key = np.random.default_rng(0), keys_of(NAMES[:1])
    early, (evidence, details) = Entries(*verdicts(key, 0, random, NAMES)), verdicts(key, 1, random, NAMES)
    chart = chart_of(
        NAMES[0], Entries.join([early, Entries(evidence, Details(details.points, details.scores, [MEMBERS[::-1]]))])
    )
    voters = [{name for slot, name in enumerate(chart.members) if votes >> slot & 1} for votes in chart.votes]
    assert voters == [set(MEMBERS[:6]), set(MEMBERS[-6:])]

    long = Entries(*verdicts(key.repeat(5000), np.arange(5000), random))
    values, kept = long.evidence["value"], thin(long, 250).evidence["value"]
    assert len(kept) <= 250 and (kept.min(), kept.max()) == (values.min(), values.max())
