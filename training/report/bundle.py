"""The script and the style sheet of a page: the charts and tables that all pages share, and then its own."""

from importlib.resources import files

# In the order in which they build on one another.
SHARED_SCRIPTS = (
    *("text.js", "data.js", "scales.js", "painter.js", "panels.js", "gestures.js", "chart.js"),
    *("tables.js", "timeline.js", "problems.js", "theme.js"),
)


def asset(package: str, name: str) -> str:
    return (files(package) / "assets" / name).read_text(encoding="utf-8")


def script_of(package: str, *names: str) -> str:
    return "\n".join([*map(_shared, SHARED_SCRIPTS), *(asset(package, name) for name in names)])


def style_of(package: str, name: str) -> str:
    return f"{_shared('shared.css')}\n{asset(package, name)}"


def _shared(name: str) -> str:
    return (files(__package__) / "shared" / name).read_text(encoding="utf-8")
