"""What each receiver is told of a run of problem events."""

import random

import pytest

from detectors.core.durations import HOUR, MINUTE, SECOND
from detectors.core.events import rfc3339
from stream_app.correlate.stage import Progress
from stream_app.notify.backlog import PATIENCE, Backlog
from stream_app.notify.ledger import LOST_AFTER, MOST_ENDINGS
from stream_app.notify.outbox import KEPT_FOR, MOST_ENDED
from tests.stream_app.notify.events import NOW, Desk, event, merged


def test_labels_stay_as_first_sent_while_the_rest_follows_the_problem():
    desk = Desk()
    [first] = desk.read(event("p", labels={"pod": "a", "service": "checkout"})).take()
    [grown] = desk.read(event("p", "updated", count=9)).take()
    [last] = desk.read(event("p", "resolved", count=12, labels={})).take()
    assert [each.notification.labels for each in (first, grown, last)] == [{"pod": "a", "service": "checkout"}] * 3
    assert [each.notification.series_count for each in (first, grown, last)] == [1, 9, 12]


def test_a_notifier_that_has_lost_its_state_repeats_a_page_under_the_same_identity():
    log = event("p", labels={"pod": "a"}), event("p", "updated", count=9)
    [live], [replayed] = Desk().read(log[0]).take(), Desk().read(*log).take()
    assert (replayed.id, replayed.notification.labels) == (live.id, {"pod": "a"})


def test_notices_go_only_to_who_asks_and_escalate_there():
    desk = Desk({}, {"notices": True}).read(event("p", severity="notice"))
    assert (desk.told(0), desk.told(1)) == ([], [("opened", "p")])
    desk.read(event("p", "updated"))
    assert (desk.told(0), desk.told(1)) == ([("opened", "p")], [("escalated", "p")])


def test_each_team_hears_of_its_own_part_and_the_fallback_of_the_rest():
    desk = Desk({"match": {"team": "pay*"}}, {"match": {"team": ["search", "ads"]}}, {"fallback": True}, {})
    desk.read(event("p", teams=["payments"])).read(event("p", "updated", teams=["other", "payments", "search"]))
    teams = [[team for _, _, team in desk.told(number)] for number in range(4)]
    assert teams == [["payments"], ["search"], ["other"], ["payments", "other", "search"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_merged_problem_stays_open_and_wakes_nobody_again(order):
    desk = Desk().read(event("kept", teams=["a"]), event("other", teams=["b"]))
    desk.take()
    desk.read(*[merged("other", "kept", teams=["b"]), event("kept", "updated", teams=["a", "b"])][::order])
    assert desk.told() == [("updated", "other", "b")]
    desk.read(event("kept", "resolved", teams=["a", "b"]))
    assert desk.told() == [("resolved", "kept", "a"), ("resolved", "other", "b")]


def test_a_merge_that_is_read_after_the_end_of_its_heirs_resolves_with_their_reason():
    desk = Desk().read(event("first"))
    desk.take()
    desk.read(event("third", "resolved", reason="new_normal"), merged("second", "third"), merged("first", "second"))
    assert [(each.event, each.notification.reason) for each in desk.take()] == [("resolved", "new_normal")]


def test_a_page_that_ended_while_its_receiver_was_down_arrives_as_late():
    desk = Desk().read(event("p")).read(event("p", "updated", count=9)).read(event("p", "resolved"))
    assert [(each.event, each.late) for each in desk.take()] == [("opened", True), ("resolved", True)]


def test_a_page_that_ends_while_it_is_being_sent_is_not_late():
    desk = Desk().read(event("p"))
    [under_way] = desk.outbox().heads()
    desk.read(event("p", "resolved")).outbox().acknowledge(under_way)
    assert [(each.event, each.late) for each in desk.take()] == [("resolved", False)]


def test_memory_is_bounded_and_only_what_is_over_is_given_up():
    desk = Desk({"notices": True}).read(event("open"))
    for number in range(MOST_ENDINGS + 10):
        severity = "page" if number < 5 else "notice"
        desk.read(event(f"p{number}", severity=severity)).read(event(f"p{number}", "resolved", severity=severity))
    assert desk.outbox().give_up(NOW) == 2 * (MOST_ENDINGS + 10 - MOST_ENDED)
    assert sum(each.notification.severity == "page" for each in desk.outbox().heads()) == 6
    assert (len(desk.ledger.stored().endings), len(desk.ledger.stored().problems)) == (MOST_ENDINGS, 1)
    desk.outbox().give_up(NOW + KEPT_FOR + 1)
    assert desk.told() == [("opened", "open")]


def test_the_correlator_makes_up_for_events_that_the_topic_lacks():
    desk = Desk().read(event("forgotten"))
    desk.take()
    desk.ledger.compare([event("deleted")], NOW + LOST_AFTER, NOW)
    assert desk.read().told() == [("opened", "deleted")]
    desk.ledger.compare([event("deleted")], NOW + HOUR, NOW)
    assert [(each.notification.problem, each.notification.reason) for each in desk.take()] == [("forgotten", "lost")]


@pytest.mark.parametrize("seed", range(40))
def test_through_replays_merges_and_restarts_each_team_has_an_alert_and_each_opens_and_resolves_once(seed):
    chance, desk, log, messages, teams = random.Random(seed), Desk(), [], [], {}
    for step in range(60):
        names, start = sorted(teams), len(log)
        name, heir = chance.sample(names, 2) if len(names) > 1 else (None, None)
        match chance.choice(["open", "grow", "merge", "resolve"]) if name else "open":
            case "open":
                teams[f"p{step}"] = [chance.choice("abcd")]
                log.append(event(f"p{step}", teams=teams[f"p{step}"]))
            case "grow":
                teams[name] = sorted({*teams[name], chance.choice("abcd")})
                log.append(event(name, "updated", teams[name], step))
            case "merge":
                teams[heir] = sorted({*teams[heir], *teams.pop(name)})
                log += chance.sample([merged(name, heir), event(heir, "updated", teams[heir], step)], 2)
            case "resolve":
                log.append(event(name, "resolved", teams.pop(name)))
        for again in log[chance.randint(0, start) : start]:
            desk.read(again)
        desk.read(*log[start:])
        if chance.random() < 0.3:
            desk.restart()
        if chance.random() < 0.5:
            messages += desk.take()
        alerts = {(each.follows, each.route["team"]) for each in desk.outbox().open.values()}
        assert alerts == {(name, team) for name in teams for team in teams[name]}
    messages += desk.read(*(event(name, "resolved") for name in teams)).take()
    for notification in {each.notification.id for each in messages}:
        told = [each.event for each in messages if each.notification.id == notification]
        assert told == ["opened", *["updated"] * (len(told) - 2), "resolved"]


def follow(backlog, now, watermark, stamp):
    backlog.follow(Progress(watermark, stamp, []), now)
    backlog.read(now + 1)


def test_an_event_of_old_points_waits_until_all_that_was_produced_before_it_has_been_weighed():
    backlog, old = Backlog(5 * SECOND, NOW), event("p", timestamp=rfc3339(NOW - HOUR))
    for second, (watermark, stamp) in enumerate([(-3600, -3590), (-1800, -1790), (1, 3), (3, 5)], 5):
        follow(backlog, NOW + second * SECOND, NOW + watermark * SECOND, NOW + stamp * SECOND)
        assert not backlog.is_current(old, NOW)
    follow(backlog, NOW + 10 * SECOND, NOW + 4 * SECOND, NOW + 6 * SECOND)
    assert backlog.is_current(old, NOW)


def test_an_event_of_recent_points_waits_only_for_the_rest_of_the_problems_topic():
    backlog, recent = Backlog(5 * SECOND, NOW), event("p", timestamp=rfc3339(NOW - MINUTE))
    backlog.read(NOW - 1)
    assert not backlog.is_current(recent, NOW)
    backlog.read(NOW)
    assert backlog.is_current(recent, NOW)


def test_a_watermark_that_stands_still_holds_no_page_for_ever():
    backlog, old = Backlog(5 * SECOND, NOW), event("p", timestamp=rfc3339(NOW - HOUR))
    for waited in 0, PATIENCE, PATIENCE + MINUTE:
        follow(backlog, NOW + waited, NOW - HOUR, NOW - HOUR)
        assert backlog.is_current(old, NOW) == (waited > PATIENCE)
