"""Problems on real servers, from training to `outvote watch`."""

import json

import numpy as np
import pandas as pd

from tests.support import fleet
from tests.support.deployment import metric, wait_for
from tests.support.groups import Plain, pods
from tests.support.shell import run_outvote


def write(points, path):
    names = np.array(points.names)[points.series]
    pd.DataFrame({"series": names, "timestamp": points.times, "value": points.values}).to_csv(path, index=False)


def test_two_workers_publish_the_problems_that_detect_finds(deploy, tmp_path):
    old, new = pods(["cart", "checkout"], 3), [name.replace("cart-0", "cart-9") for name in pods(["cart"], 1)]
    shop = Plain(old + new, 130)
    shop.times += np.arange(len(shop.names)) // 5 * 7_300
    shop.values[20:28, shop.where("latency", "checkout")] += 200
    shop.values[50:75, shop.where("cart-1")] = np.nan
    shop.values[90:, shop.where("cart-0")] = shop.values[:91, shop.where("cart-9")] = np.nan
    shop.values[122:, shop.where("cart-2")] += 200
    write(Plain(old).history(), tmp_path / "history.csv")
    write(shop.points(), tmp_path / "live.csv")
    deployment = deploy()
    settings = {name: deployment.settings[name] for name in ("name", "kafka", "redis", "problems_topic")}

    def outvote(*arguments):
        result = run_outvote(*arguments, cwd=tmp_path, **settings)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "found related series in 6 groups" in outvote("train", "history.csv")
    assert '{pod="cart-1"}' in outvote("models", "list", "--groups")
    workers = [deployment.start(), deployment.start()]
    wait_for(lambda: all(metric(each, "shards") * metric(each, "ready") == 2 for each in workers), "the rebalance")
    deployment.send(shop.points())
    written = outvote("detect", "live.csv", "--history", "history.csv", "--problems", "-")
    expected = [json.loads(line) for line in written.splitlines()]
    assert deployment.problems() == fleet.by_problem(expected)

    assert len({event["problem"] for event in expected if event["severity"] == "page"}) == 3
    assert metric(workers, "open_problems", severity="page") == 1
    assert metric(workers, "problem_events_total") == len(expected)
    assert metric(workers, "late_evidence_total") == 0
    watch = "watch", "--problems", "--idle", 1
    matching = outvote(*watch, "--json", "--since", "2025-01-01T03:00:00Z", "--match", "*cart-1*").splitlines()
    assert [json.loads(line)["event"] for line in matching] == ["opened", "resolved"]
    assert "on 3 of 3 pods of checkout" in outvote(*watch, "--from-beginning")
