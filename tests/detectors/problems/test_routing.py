"""The parts that `route_by` divides a problem into."""

import json

import msgspec
import pandas as pd

from detectors.core.names import series_name
from detectors.core.rules import Paging
from detectors.problems.routing import MAX_ROUTES
from tests.support.groups import Plain
from tests.support.shell import run_outvote

BY_TEAM = Paging(route_by=("team",))


def shop_of(teams, **labels):
    """A pod of checkout for each team, all of which fail, and a few that do not."""
    failing = [
        series_name("latency", {"pod": f"pod{number}", "service": "checkout", "team": team} | labels)
        for number, team in enumerate(teams)
    ]
    shop = Plain(failing + [series_name("cpu", {"pod": f"calm{number}"}) for number in range(5)], 80)
    shop.values[20:30, : len(teams)] += 200
    return shop


def counts(event):
    return {part.route.get("team"): part.series_count for part in event.parts}


def test_every_series_is_in_a_part_and_a_new_team_is_an_update():
    shop = shop_of(["big"] * 20 + ["", "small", "later"])
    shop.values[20:30, :20] += 2000
    shop.values[20:25, 22] -= 200
    opened, _, updated, resolved = shop.problems(paging=BY_TEAM)
    assert not any("small" in each.series for each in opened.top)
    assert counts(opened) == {None: 1, "big": 20, "small": 1}
    assert counts(updated) == counts(resolved) == counts(opened) | {"later": 1}
    _, big, small = opened.parts
    assert big.title.endswith("on 20 of 20 pods of checkout") and big.labels == {"service": "checkout", "team": "big"}
    assert (small.labels["pod"], [each.series for each in small.top]) == ("pod21", [shop.names[21]])
    assert [each.parts for each in shop.problems()] == [[]] * 3


def test_an_event_stays_small_and_keeps_the_teams_that_it_has_told():
    wordy = {f"label{number}": "x" * 200 for number in range(40)}
    shop = shop_of([f"team{number}" for number in range(MAX_ROUTES + 20)] + ["wide"] * 3, **wordy)
    shop.values[20:25, MAX_ROUTES : MAX_ROUTES + 23] -= 200
    events = shop.problems(paging=BY_TEAM)
    assert len(counts(events[0])) == MAX_ROUTES
    assert counts(events[-1]) == counts(events[0]) | {None: 23}
    assert all(part.labels["team"] == part.route["team"] for part in events[0].parts)
    assert max(len(msgspec.json.encode(each)) for each in events) < 600_000


def test_detect_writes_the_parts(tmp_path):
    shop = shop_of(["a", "a", "b"])
    for name, points in ("history", shop.history()), ("live", shop.points()):
        columns = {"series": [points.names[each] for each in points.series], "timestamp": points.times}
        pd.DataFrame(columns | {"value": points.values}).to_csv(tmp_path / f"{name}.csv", index=False)
    command = "detect", "live.csv", "--history", "history.csv", "--problems", "-", "--jobs", 1
    opened = json.loads(run_outvote(*command, cwd=tmp_path, route_by='["team"]').stdout.splitlines()[0])
    assert [(part["route"], part["series_count"]) for part in opened["parts"]] == [
        ({"team": "a"}, 2),
        ({"team": "b"}, 1),
    ]
