import subprocess

import pytest
import yaml

from tests.deploy.files import PROMETHEUS_CONFIG, ROOT, RULES
from tests.support.shell import system_program

ALERTS = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]

# A worker's samples as "first+increase per minute".
HEALTHY = {
    "up{}": "1+0",
    "outvote_ready{}": "1+0",
    "outvote_healthy{}": "1+0",
    "outvote_points_total{}": "0+1000",
    'outvote_open_problems{severity="page"}': "0+0",
    "outvote_notifies_alertmanager{}": "0+0",
    'outvote_notification_age_seconds{receiver="chat"}': "5+0",
    'outvote_notifications_total{receiver="chat",outcome="failed"}': "3+0",
    'outvote_notifications_total{receiver="chat",outcome="sent"}': "0+1",
    'outvote_latency_seconds_bucket{le="1.0"}': "0+1000",
    'outvote_latency_seconds_bucket{le="300.0"}': "0+1000",
    'outvote_latency_seconds_bucket{le="+Inf"}': "0+1000",
    'outvote_rejected_total{reason="syntax"}': "7+0",
    'outvote_skipped_total{reason="late"}': "0+1",
    'outvote_faults_total{kind="fenced"}': "1+0",
    "outvote_checkpoint_age_seconds{}": "30+0",
    "outvote_model_age_seconds{}": "0+60",
}
NAMED_PAGE = {'outvote_problem_open{problem="p",severity="page",title="cpu is low"}': "1+0"}
THREE_PAGES = {'outvote_open_problems{severity="page"}': "3+0"}
TROUBLES = [
    ({}, []),
    ({'outvote_incident_open{series="cpu",kind="dip"}': "1+0"}, []),
    (
        {
            'outvote_problem_open{problem="p",severity="notice"}': "1+0",
            'outvote_open_problems{severity="notice"}': "9+0",
        },
        [],
    ),
    (NAMED_PAGE | {'outvote_open_problems{severity="page"}': "1+0"}, ["OutvoteProblem"]),
    (NAMED_PAGE | THREE_PAGES, ["OutvoteProblem", "OutvoteUnnamedProblems"]),
    (THREE_PAGES, ["OutvoteUnnamedProblems"]),
    (NAMED_PAGE | THREE_PAGES | {"outvote_notifies_alertmanager{}": "1+0"}, []),
    ({'outvote_notification_age_seconds{receiver="chat"}': "0+60"}, ["OutvoteNotNotifying"]),
    ({'outvote_notifications_total{receiver="chat",outcome="failed"}': "0+2"}, ["OutvoteReceiverFailing"]),
    ({"up{}": "0+0"}, ["OutvoteDown", "OutvoteWorkerDown"]),
    ({'up{instance="second"}': "0+0"}, ["OutvoteWorkerDown"]),
    ({'up{instance="stopped"}': "1+0x55 stale _"}, ["OutvoteWorkerDown"]),
    ({"up{}": "1+0x55 stale _"}, ["OutvoteDown", "OutvoteWorkerDown"]),
    ({'up{instance="replaced"}': "1+0x55 stale _", 'up{instance="replacement"}': "_x52 1+0"}, []),
    ({"outvote_healthy{}": "0+0"}, ["OutvoteWorkerStalled"]),
    ({"outvote_ready{}": "0+0"}, ["OutvoteWorkerNotReady"]),
    ({"outvote_points_total{}": "5+0", 'outvote_skipped_total{reason="late"}': "0+0"}, ["OutvoteNoPoints"]),
    ({'outvote_latency_seconds_bucket{le="1.0"}': "0+10"}, ["OutvoteBehind"]),
    ({'outvote_rejected_total{reason="syntax"}': "0+1"}, ["OutvoteRejecting"]),
    ({'outvote_skipped_total{reason="late"}': "0+50"}, ["OutvoteSkipping"]),
    ({'outvote_faults_total{kind="fenced"}': "0+1"}, ["OutvoteFault"]),
    ({"outvote_checkpoint_age_seconds{}": "0+60"}, ["OutvoteCheckpointOld"]),
    ({"outvote_model_age_seconds{}": "2000000+60"}, ["OutvoteModelsOld"]),
]


def promtool(*arguments):
    result = subprocess.run([system_program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_rules(directory, **case):
    (directory / "test.yml").write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "tests": [{"interval": "1m", **case}]})
    )
    assert "SUCCESS" in promtool("test", "rules", directory / "test.yml")


def test_promtool_accepts_the_config_and_the_rules_that_it_names():
    assert f"{len(ALERTS)} rules found" in promtool("check", "config", PROMETHEUS_CONFIG)


@pytest.mark.parametrize(("trouble", "alerts"), TROUBLES)
def test_each_trouble_fires_its_alerts_and_no_others(trouble, alerts, tmp_path):
    inputs = [
        {"series": series.replace("{", '{job="outvote",', 1), "values": f"{values}x70"}
        for series, values in (HEALTHY | trouble).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "65m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts],
    }
    check_rules(tmp_path, input_series=inputs, promql_expr_test=[firing])


def test_a_problem_is_one_alert_while_its_severity_its_title_and_its_worker_change(tmp_path):
    stages = [
        ("one", "notice", "cpu is high on web1", "1 1 stale"),
        ("one", "page", "cpu is high on web1", "_ _ 1 1 stale"),
        ("one", "page", "cpu is high on 9 hosts", "_x4 9 9 stale"),
        ("two", "page", "9 hosts stopped sending", "_x7 9 9 stale"),
    ]
    labels = 'job="outvote",problem="p",instance="{}",severity="{}",title="{}"'
    inputs = [
        {"series": f"outvote_problem_open{{{labels.format(*named)}}}", "values": values} for *named, values in stages
    ]
    titles = {1: None, 2: 1, 3: 1, 4: 2, 5: 2, 6: 2, 7: 3, 8: 3, 9: 3, 13: None}

    def alerts(stage):
        if stage is None:
            return []
        description = f"{1 if stage == 1 else 9} series. `outvote watch --problems --since 1d` shows their values."
        annotations = {"summary": stages[stage][2], "description": description}
        return [
            {"exp_labels": {"job": "outvote", "problem": "p", "severity": "critical"}, "exp_annotations": annotations}
        ]

    cases = [
        {"alertname": "OutvoteProblem", "eval_time": f"{minute}m", "exp_alerts": alerts(stage)}
        for minute, stage in titles.items()
    ]
    check_rules(tmp_path, input_series=inputs, alert_rule_test=cases)


def test_every_alert_is_tried_and_documented():
    assert {alert for _, alerts in TROUBLES for alert in alerts} == set(ALERTS)
    page = (ROOT / "docs/monitoring.md").read_text()
    assert [alert for alert in ALERTS if f"| `{alert}` |" not in page] == []
