"""Where the deployment's files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PROMETHEUS_CONFIG = ROOT / "deploy/prometheus/prometheus.yml"
RULES = ROOT / "deploy/prometheus/rules.yml"
DASHBOARD = ROOT / "deploy/grafana/dashboards/outvote.json"
