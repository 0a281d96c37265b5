"""Mutes, feedback and holidays on real servers, through the commands."""

import json
import signal

import numpy as np
from msgspec.structs import replace

from detectors.core.events import rfc3339
from detectors.model import pack
from tests.stream_app.test_problems import write
from tests.support import fleet
from tests.support.deployment import metric, wait_for
from tests.support.groups import Plain, at, pods
from tests.support.shell import only_error, run_outvote

POD = 'latency{env="prod",pod="checkout-1",service="checkout"}'
QUEUE = 'queue{env="prod",pod="cart-2",service="cart"}'


def test_the_stream_a_replay_after_a_crash_and_detect_agree(deploy, tmp_path):
    shop = Plain(pods(["cart", "checkout"], 3), 330, seed=2)
    for first, height in (20, 60), (130, 65), (300, 200):  # the last is on the holiday
        shop.values[first : first + 4, shop.where("latency", "checkout")] += height
    shop.values[[45, 160], shop.names.index(QUEUE)] += 25
    shop.values[80:100, shop.where("cart-0")] += 200
    shop.values[200:260, shop.where("cart-1")] = np.nan
    points = shop.points()
    write(shop.history(), tmp_path / "history.csv")
    write(points, tmp_path / "live.csv")
    (tmp_path / "closed.csv").write_text("date;name\n02.01.2025;Stocktaking\n24.12.2025;Christmas Eve\n")
    deployment = deploy(rules=[{"holidays": str(tmp_path / "closed.csv")}], checkpoint_every="1h", session_timeout="6s")
    settings = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in deployment.settings.items()
    }

    def outvote(*arguments):
        result = run_outvote(*arguments, cwd=tmp_path, **settings)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    def explain(series, step, *more):
        return outvote("explain", series, "--at", rfc3339(at(step)), "--json", *more)

    outvote("train", "history.csv")
    model = deployment.registry.get(POD)  # its history is too short to have had a holiday
    deployment.registry.publish(replace(model, baseline=replace(model.baseline, holiday=pack(np.full(24, 0.1)))))
    worker = deployment.start()
    outvote("mute", '*"cart-0"*', "--from", rfc3339(at(80)), "--for", "100m", "--reason", "load test")
    deployment.send(points[points.times < at(60)])
    deployment.problems()
    [page] = wait_for(
        lambda: [each for each in outvote("problems", "--pages", "--json") if each.get("reason")], "the page"
    )
    incident = next(each["incident"] for each in deployment.events() if each["series"] == QUEUE)
    assert "on 3 series" in outvote("feedback", "false", page["problem"][:8], "--note", "a deploy")
    assert "on 1 series" in outvote("feedback", "false", incident)
    outvote("mute", '*"cart-1"*', "--from", rfc3339(at(200)), "--for", "3h")
    deployment.send(points[points.times >= at(60)])
    problems, events = deployment.problems(), deployment.outcome()
    assert metric(worker, "skipped_total", reason="muted") == 20 * 5

    worker.stop(signal.SIGKILL)
    published = len(deployment.events())
    worker = deployment.start()
    wait_for(lambda: len(deployment.events()) > 1.9 * published - 10, "the replay")
    assert (deployment.problems(), deployment.outcome()) == (problems, events)

    lines = outvote("detect", "live.csv", "--stored", "--problems", "-", "--output", "points.jsonl").splitlines()
    assert fleet.by_problem(list(map(json.loads, lines))) == problems
    rows = map(json.loads, (tmp_path / "points.jsonl").read_text().splitlines())
    alerts = {(each["series"], each["timestamp"]) for own in events.values() for each in own if "reason" not in each}
    assert {(row["series"], row["timestamp"]) for row in rows if row["alert"]} == alerts
    paged = [
        next(each for each in own if each["severity"] == "page")
        for own in problems.values()
        if own[-1]["severity"] == "page"
    ]
    assert sorted(each["timestamp"] for each in paged) == [rfc3339(at(step)) for step in (21, 236, 301)]
    assert (QUEUE, rfc3339(at(160))) not in alerts

    told, opened = explain(POD, 20), events[POD][0]
    assert told["alert"].startswith("Yes") and page["problem"] in told["page"]
    for name in "value", "expected", "lower", "upper", "score", "model_version":
        np.testing.assert_allclose(told["point"][name], opened[name], rtol=1e-3)
    assert {name: vote["yes"] for name, vote in told["point"]["members"].items()} == opened["votes"]
    assert explain(POD, 20, "--replay", "live.csv") == told
    assert "called false" in explain(POD, 131)["alert"]
    assert "for a holiday" in explain(POD, 300)["alert"]
    assert "(load test)" in outvote(
        "explain", POD.replace("checkout-1", "cart-0").replace("checkout", "cart"), "--at", at(90)
    )
    silent = explain(POD.replace("checkout-1", "cart-1").replace("checkout", "cart"), 250)
    assert "50m later" in silent["gap"] and "stopped sending" in silent["page"]
    assert "no point of 'typo'" in only_error(run_outvote("explain", "typo", cwd=tmp_path, **settings))
