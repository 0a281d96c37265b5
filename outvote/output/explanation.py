"""The explanation of a point, for a person."""

from typing import TYPE_CHECKING

from detectors.core.events import rfc3339
from outvote.output.event_lines import format_number
from outvote.output.printing import print_table, printable

if TYPE_CHECKING:
    from outvote.oncall.explanation import Explanation
    from training.store.registry import Summary


def print_explanation(explanation: "Explanation", model: "Summary | None") -> None:
    point = explanation.point
    value, expected, lower, upper = (
        format_number(each, point.rate) for each in (point.value, point.expected, point.lower, point.upper)
    )
    settings = ", ".join(f"{key} = {setting}" for key, setting in explanation.policy.items())
    trained = f", trained on {rfc3339(model.start)} to {rfc3339(model.end)}" if model else ""
    whose = " of its family's" * point.inherited
    if explanation.gap:
        print(explanation.gap + "\n")
    facts = {
        "series": explanation.series,
        "time": point.timestamp + " (a holiday)" * ("holiday" in point.remarks),
        "value": value,
        "expected": expected,
        "band": f"{lower} to {upper}",
        "score": f"{point.score:.3g}",
        "model": f"version {point.model_version}{whose}{trained}"
        if point.model_version
        else "none: the online members",
        "rule": f"{' and '.join(explanation.rules)}: {settings}" if settings else "none: the defaults",
        "alert": explanation.alert,
        "page": explanation.page,
    }
    print("\n".join(printable(f"{name:<10}{fact}") for name, fact in facts.items()))
    if point.members:
        print()
        rows = ((name, f"{vote.score:.2f}", "yes" if vote.yes else "no") for name, vote in point.members.items())
        print_table(("member", "score", "vote"), rows)
