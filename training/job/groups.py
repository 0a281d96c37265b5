"""The second half of the training job: once every series has its model, the pools get theirs."""

from collections.abc import Iterable, Iterator

from detectors.core.records import Records
from detectors.core.rules import Paging, Rules
from detectors.groups.model import GroupModel
from training.groups.fitting import fit_groups
from training.job.run import Outcome


class GroupTraining:
    """Keeps the evidence of outcomes as they pass."""

    def __init__(self, rules: Rules, paging: Paging) -> None:
        self._rules, self._paging = rules, paging
        self._evidence: dict[str, Records] = {}

    def watch(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if outcome.evidence is not None:
                self._evidence[outcome.series] = outcome.evidence
            yield outcome

    def models(self) -> list[GroupModel]:
        evidence, self._evidence = self._evidence, {}
        return fit_groups(evidence, self._rules, self._paging)
