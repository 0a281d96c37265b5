"""A summary of a training run's outcomes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from detectors.core.names import is_family_model
from detectors.groups.model import GroupModel
from outvote.output.printing import count, note, with_progress
from training.job.run import Outcome, Result

NAMED_AT_MOST = 20  # series per kind of problem; the JSON has them all

_PROBLEMS = {
    Result.KEPT: "keeps its current model (--force replaces it)",
    Result.ONLINE: "has too little history for a new model, and without one the online members watch it",
    Result.FAILED: "could not be fitted",
}


class Tally:
    """Counts outcomes as they pass, and keeps no model."""

    def __init__(self) -> None:
        self.results: Counter[Result] = Counter()
        self.problems: list[dict[str, str]] = []
        self.tunings: list[dict[str, Any]] = []
        self.relations = self.families = self.deleted = 0

    def watch(self, outcomes: Iterable[Outcome], total: int) -> Iterator[Outcome]:
        for outcome in with_progress(outcomes, total, "Fitting series", lambda each: not is_family_model(each.series)):
            yield outcome
            if is_family_model(outcome.series):
                self.families += outcome.result == Result.FITTED
                continue
            self.results[outcome.result] += 1
            if outcome.tuning:
                self.tunings.append({"series": outcome.series, **outcome.tuning.describe()})
            if outcome.reason:
                self.problems.append({"series": outcome.series, "result": outcome.result, "reason": outcome.reason})
                if self.results[outcome.result] <= NAMED_AT_MOST:
                    note(f"{outcome.series} {_PROBLEMS[outcome.result]}: {outcome.reason}")

    def count_groups(self, models: Iterable[GroupModel]) -> None:
        self.relations += sum(model.relation is not None for model in models)

    def describe(self) -> dict[str, Any]:
        counts = {result.value: self.results[result] for result in Result}
        return counts | {
            "problems": self.problems,
            "tuning": self.tunings,
            "relations": self.relations,
            "families": self.families,
            "deleted": self.deleted,
        }

    def __str__(self) -> str:
        others = {
            Result.KEPT: "kept the current model",
            Result.ONLINE: "had too little history",
            Result.FAILED: "failed",
            Result.GONE: "have been replaced or scaled away",
        }
        parts = [f"Fitted {count(self.results[Result.FITTED], 'model')}"]
        parts += [f"{self.results[result]:,} {words}" for result, words in others.items() if self.results[result]]
        if self.families:
            parts.append(f"new pods and instances inherit {count(self.families, 'more model')}")
        if self.deleted:
            parts.append(f"deleted the models of {count(self.deleted, 'retired series')}")
        if self.relations:
            parts.append(f"found related series in {count(self.relations, 'group')}")
        if self.tunings:
            won = sum(tuning["tuned"] for tuning in self.tunings)
            parts.append(f"tuning beat the default on later data for {won:,} of {len(self.tunings):,} labelled series")
        return "; ".join(parts) + "."
