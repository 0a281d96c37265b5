"""The Helm chart as Helm and a real API server read it, held against the product."""

import os
import re
import signal
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import pytest
import yaml

from outvote.console.guard import PROBE
from outvote.local.programs import Program
from outvote.settings import Settings, load_settings
from tests.deploy.files import ROOT, RULES
from tests.deploy.kubernetes import ApiServer, Etcd
from tests.deploy.test_compose import DOCKERFILE, parse
from tests.support.deployment import wait_for

HELM = Program("helm", "kubernetes-helm", (3, 14))
CHART = ROOT / "deploy/helm/outvote"
DEFAULTS, FULL = (), ("--values", Path(__file__).with_name("full-values.yaml"))
COMMANDS = {"worker": "serve", "trainer": "train", "receiver": "receive", "console": "console"}
SECRET = "from-a-kubernetes-secret"
both_values = pytest.mark.parametrize("values", [DEFAULTS, FULL], ids=["defaults", "full"])


def helm(*arguments, kubeconfig=os.devnull):
    """Never with the developer's own cluster."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "KUBECONFIG": str(kubeconfig)}
    return subprocess.run([HELM.find(), *arguments], env=environment, capture_output=True, text=True)


@cache
def rendered(values, chart=CHART):
    result = helm("template", "outvote", chart, *values)
    assert result.returncode == 0, result.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout) if each}


def pod_of(component, values):
    if component == "trainer":
        return rendered(values)["CronJob", "outvote-trainer"]["spec"]["jobTemplate"]["spec"]["template"]
    return rendered(values)["Deployment", f"outvote-{component}"]["spec"]["template"]


@both_values
def test_helm_finds_no_fault(values):
    result = helm("lint", "--strict", CHART, *values)
    assert result.returncode == 0, result.stdout + result.stderr


@both_values
@pytest.mark.parametrize("component", COMMANDS)
def test_commands_and_settings_are_the_products(component, values, tmp_path, monkeypatch):
    [container] = pod_of(component, values)["spec"]["containers"]
    given = {each["name"]: each.get("value", SECRET) for each in container["env"]}
    for name, text in given.items():
        monkeypatch.setenv(name, '[{"webhook": "https://example.com/secret"}]' if name == "OUTVOTE_NOTIFY" else text)
    assert container["args"][0] == COMMANDS[component]
    parsed, mounts = parse(container["args"]), {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    [(name, text)] = rendered(values)["ConfigMap", "outvote"]["data"].items()
    assert Path(parsed["config"]) == Path(mounts["settings"], name)
    (tmp_path / name).write_text(text)
    settings = load_settings(tmp_path / name)
    if values == FULL:
        assert (settings.max_series, settings.redis, settings.rules[0].below) == (2_000_000, SECRET, 1)
        assert len(settings.notify) == (component == "worker")
        assert settings.exclude[1] == 'go_gc_*{quantile="0"}'
    if component == "trainer":
        topics = {source for source in parsed["sources"] if source.startswith("kafka:")}
        assert topics <= {f"kafka:{each.topic}" for each in settings.inputs} and not parsed["every"]
    else:
        [port] = rendered(values)["Service", f"outvote-{component}"]["spec"]["ports"]
        assert container["ports"] == [{"name": port["targetPort"], "containerPort": parsed["port"]}]
        assert parsed["host"] == "0.0.0.0"
    assert bool(settings.receive_token) == (component == "receiver" and not settings.receive_without_token)
    assert ("OUTVOTE_CONSOLE_TOKEN" in given) == (component == "console")


def test_the_pods_fit_the_image_and_the_release():
    pod, chart = pod_of("worker", DEFAULTS)["spec"], yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert pod["securityContext"]["runAsUser"] == int(re.findall(r"^USER (.+)", DOCKERFILE, re.M)[-1])
    written = re.search(r"NUMBA_CACHE_DIR=(\S+)", DOCKERFILE)[1], re.findall(r"^WORKDIR (.+)", DOCKERFILE, re.M)[-1]
    assert set(written) <= {each["mountPath"] for each in pod["containers"][0]["volumeMounts"] if "subPath" in each}
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_services_budgets_and_monitors_each_select_their_own_component():
    objects = rendered(FULL)
    for (kind, name), each in objects.items():
        if kind in ("Service", "PodDisruptionBudget", "ServiceMonitor"):
            selector = each["spec"]["selector"].get("matchLabels", each["spec"]["selector"]).items()
            selected = [one for one in COMMANDS if selector <= pod_of(one, FULL)["metadata"]["labels"].items()]
            assert selected == [name.removeprefix("outvote-")]
            assert selector <= objects["Service", name]["metadata"]["labels"].items()


def test_a_packaged_chart_has_the_projects_rules_for_the_job_that_it_scrapes(tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    objects = rendered(FULL, *tmp_path.glob("*.tgz"))
    [relabeling] = objects["ServiceMonitor", "outvote-worker"]["spec"]["endpoints"][0]["relabelings"]
    expected = RULES.read_text().replace('job="outvote"', f'job="{relabeling["replacement"]}"')
    assert objects["PrometheusRule", "outvote"]["spec"] == yaml.safe_load(expected) and "anomalies" in expected


def test_no_secret_can_be_put_in_the_rendered_chart():
    secrets = [name for name, field in Settings.model_fields.items() if "SecretStr" in str(field.annotation)]
    assert "receive_token" in secrets
    inside_others = (
        "settings.redis=redis://:hunter2@redis",
        "settings.kafka_password=12345",
        "settings.kafka_oauth_token_url=https://me:hunter2@login/token",
        "settings.notify[0].apprise=pagerduty://hunter2",
        "trainer.args={http://me:hunter2@prometheus:9090}",
    )
    for value in *(f"settings.{name}=hunter2" for name in secrets), *inside_others:
        result = helm("template", "outvote", CHART, "--set", value)
        assert result.returncode and "name a Secret" in result.stderr and "hunter2" not in result.stderr


def test_a_change_of_settings_replaces_the_pods():
    before, after = (pod_of("worker", values) for values in (DEFAULTS, ("--set", "settings.hold=10s")))
    assert before["metadata"] != after["metadata"]


def operators_kind(kind):
    """Stands in for the Prometheus Operator's definition, and checks no field."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return {"metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"}, "spec": spec}


@pytest.mark.servers
def test_a_real_api_server_takes_the_chart_and_admits_its_pods_as_restricted(tmp_path):
    with Etcd(tmp_path / "etcd") as etcd, ApiServer(tmp_path / "api", etcd) as api:

        def create(path, content, **options):
            response = api.http.post(path, json=content, params={"fieldValidation": "Strict", **options})
            assert response.status_code == 201 and "Warning" not in response.headers, response.text

        for kind in "ServiceMonitor", "PrometheusRule":
            create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", operators_kind(kind))
        wait_for(lambda: api.http.get("/apis/monitoring.coreos.com/v1/prometheusrules").is_success, "the new kinds")
        for namespace, values in ("plain", DEFAULTS), ("full", FULL):
            labels = {"pod-security.kubernetes.io/enforce": "restricted"}
            create("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}})
            for each in rendered((*values, "--namespace", namespace)).values():
                group = "api" if each["apiVersion"] == "v1" else "apis"
                path = f"/{group}/{each['apiVersion']}/namespaces/{namespace}/{each['kind'].lower()}s"
                create(path, each, dryRun="All")
            result = helm("install", "outvote", CHART, "--namespace", namespace, *values, kubeconfig=api.kubeconfig)
            assert result.returncode == 0, result.stderr
            assert f"outvote-receiver.{namespace}.svc:9201/api/v1/write" in result.stdout
            for component in COMMANDS:
                pod = pod_of(component, values)
                create(f"/api/v1/namespaces/{namespace}/pods", pod | {"metadata": {"name": component}})
        api.stop(signal.SIGKILL)


def test_the_console_has_room_for_its_journal_and_is_probed_where_it_needs_no_login():
    pod = pod_of("console", DEFAULTS)["spec"]
    [container] = pod["containers"]
    assert {container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")} == {PROBE}
    [temporary] = (each["name"] for each in container["volumeMounts"] if each["mountPath"] == "/tmp")
    assert {"name": temporary, "emptyDir": {}} in pod["volumes"]
    room = int(container["resources"]["requests"]["ephemeral-storage"].removesuffix("Gi")) << 10
    assert room > Settings().console_journal_megabytes


def test_a_console_behind_a_proxy_knows_its_services_names_and_must_know_the_proxy():
    settings = tomllib.loads(rendered((*FULL, "--namespace", "ops"))["ConfigMap", "outvote"]["data"]["outvote.toml"])
    own = [f"outvote-console{domain}" for domain in ("", ".ops", ".ops.svc", ".ops.svc.cluster.local")]
    assert settings["console_hosts"] == ["outvote.internal", *own]
    result = helm("template", "outvote", CHART, *FULL, "--set", "settings.console_proxies=null")
    assert result.returncode and "needs settings.console_proxies" in result.stderr
