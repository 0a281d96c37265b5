"""The manual's tables of settings and metrics, made from the code. `make docs` writes them into the pages."""

import json
import re
from pathlib import Path

from prometheus_client import generate_latest
from pydantic_core import to_jsonable_python

from outvote.settings import Settings
from stream_app.monitoring import metrics
from stream_app.receive import metrics as receiver_metrics

DOCS = Path(__file__).parents[2] / "docs"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines)


def settings_table(wanted):
    def default(field):
        value = to_jsonable_python(field.default)
        return "" if value is None else f"`{json.dumps(value)}`"

    fields = {name: field for name, field in Settings.model_fields.items() if wanted(name)}
    return table(
        ["Setting", "Default", "Meaning"], [[f"`{name}`", default(f), f.description] for name, f in fields.items()]
    )


def metrics_table(metrics=metrics):
    page = generate_latest(metrics.REGISTRY).decode()
    declared = {
        each.describe()[0].name: each._labelnames
        for each in vars(metrics).values()
        if isinstance(getattr(each, "_labelnames", None), tuple)
    }
    rows = [
        [f"`{name}`", kind, ", ".join(f"`{label}`" for label in declared.get(name.removesuffix("_total"), ())), meaning]
        for name, meaning, kind in re.findall(r"^# HELP (outvote_\w+) (.*)\n# TYPE \w+ (\w+)", page, re.M)
    ]
    return table(["Metric", "Type", "Labels", "Meaning"], rows)


def with_tables(page):
    """The page with each table that follows a marker made anew."""
    tables = {
        "worker settings": lambda: settings_table(
            lambda name: not name.startswith(("kafka", "prometheus", "receive", "console"))
        ),
        "receiver settings": lambda: settings_table(lambda name: name.startswith("receive")),
        "console settings": lambda: settings_table(lambda name: name.startswith("console")),
        "kafka settings": lambda: settings_table(lambda name: name.startswith("kafka")),
        "prometheus settings": lambda: settings_table(lambda name: name.startswith("prometheus")),
        "metrics": metrics_table,
        "receiver metrics": lambda: metrics_table(receiver_metrics),
    }
    return re.sub(r"(<!-- make docs: (.+) -->\n\n)(?:\|.*\n)*", lambda found: found[1] + tables[found[2]](), page)


if __name__ == "__main__":
    for path in DOCS / "settings.md", DOCS / "monitoring.md", DOCS / "prometheus.md":
        path.write_text(with_tables(path.read_text()))
