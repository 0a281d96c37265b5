"""The second half of the training job: once every series has its model, the pools get theirs."""

from collections.abc import Iterable, Iterator

from detectors.core.durations import WEEK
from detectors.core.records import Records
from detectors.core.rules import Paging, Rules
from detectors.groups.model import GroupModel
from training.groups.fitting import fit_groups
from training.job.run import Outcome
from training.store.registry import GroupRegistry, Registry


def is_narrower(model: GroupModel, current: GroupModel | None) -> bool:
    """Whether it lacks most series of a current model that is recent, as when only some were trained again."""
    if not current or current.end < model.end - WEEK:
        return False
    return 2 * len(set(current.series) - set(model.series)) >= max(len(current.series), 1)


def publish_groups(models: list[GroupModel], registry: GroupRegistry, force: bool) -> Iterator[GroupModel]:
    names = [model.name for model in models]
    stored = registry.load(list(zip(names, [0] * len(names) if force else registry.current(names), strict=True)))
    return (
        registry.publish(model)
        for model, current in zip(models, stored, strict=True)
        if not is_narrower(model, current)
    )


def delete_retired(names: list[str], registry: Registry, groups: GroupRegistry) -> int:
    """The models of these series, and of the groups that had no others. Return the number of the former."""
    deleted = {name for name, version in zip(names, registry.current(names), strict=True) if version}
    for name in deleted:
        registry.delete(name)
    stored = list(groups.catalogue().items()) if deleted else []
    for model in filter(None, groups.load(stored)):
        if not deleted.isdisjoint(model.series) and not any(registry.current(model.series)):
            groups.delete(model.name)
    return len(deleted)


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
