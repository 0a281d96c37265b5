"""The models of all pools, from the evidence that each series gave in its history."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from detectors.core.durations import SECOND, WEEK
from detectors.core.names import is_family_model, keys_of
from detectors.core.points import Series
from detectors.core.records import Records, joined, take
from detectors.core.rules import Paging, Policy, Rule, Rules
from detectors.correlator import Correlator
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.groups.model import GroupModel, Relation
from detectors.groups.warm_state import models_of
from detectors.model import Model
from training.groups.members import fit_relation
from training.groups.related import find_related
from training.replay import replay

REPLAYED, LEAST_REPLAYED = 3 * WEEK, 2000  # the end of each series' history, in time and in points
POINTS_AT_ONCE = 1 << 21
APART = Rules([Rule(group_by=("",))])  # a label that no series has

log = logging.getLogger(__name__)


def history_evidence(series: Series, model: Model | None, policy: Policy) -> Records:
    """What the correlator would have been told of a series, by the model that was fitted on it."""
    if len(series) > LEAST_REPLAYED:
        series = series[
            min(int(np.searchsorted(series.times, series.times[-1] - REPLAYED)), len(series) - LEAST_REPLAYED) :
        ]
    verdicts = replay(series, model, policy, in_sample=True)
    return evidence_of(verdicts, keys_of([series.name]), model.usual_gap if model else UNTRAINED)


def fit_groups(evidence: Mapping[str, Records], rules: Rules, paging: Paging) -> list[GroupModel]:
    """A family's lineage is no series of the fleet. It is replayed apart, as a group of its own."""
    lineages = {name: own for name, own in evidence.items() if is_family_model(name)}
    of_lineages = _fit_pools(lineages, APART, paging) if lineages else []
    of_fleet = _fit_pools({name: own for name, own in evidence.items() if name not in lineages}, rules, paging)
    return [*of_fleet, *(model for model in of_lineages if model.name in lineages)]


def _fit_pools(evidence: Mapping[str, Records], rules: Rules, paging: Paging) -> list[GroupModel]:
    """Fit each group's relation, and then replay the whole fleet through one correlator."""
    correlator, names = Correlator(rules, paging), sorted(name for name, own in evidence.items() if len(own))
    rows, by_group = correlator.fleet.admit(names), defaultdict(list)
    pool_names = list(correlator.fleet.pool_numbers)
    for name, group in zip(names, correlator.fleet.places["group"][rows].tolist(), strict=True):
        if rules.policy(name).relations:
            by_group[pool_names[group]].append(name)
    relations = {}
    for group, own in by_group.items():
        if relation := _relation(group, {name: evidence[name] for name in own}, rules):
            relations[group] = relation
            correlator.relations.install(group, relation)
    for part in _in_time_order([evidence[name] for name in names]):
        correlator.process(part)
    return list(models_of(correlator.fleet, relations))


def _relation(group: str, evidence: dict[str, Records], rules: Rules) -> Relation | None:
    """Its members are all that its series' rules name."""
    try:
        if len(evidence) > 1 and (related := find_related(evidence)):
            return fit_relation(related, [member for name in related.names for member in rules.policy(name).relations])
    except (ValueError, np.linalg.LinAlgError) as error:  # from a fitting library, on an unforeseen group
        log.warning("The group %s gets no relation: %s", group, error)
    return None


def _in_time_order(series: list[Records]) -> Iterator[Records]:
    """All the evidence, in parts of whole seconds."""
    total = sum(map(len, series))
    if not total:
        return
    sample = np.concatenate([own["time"][::64] for own in series])
    cuts = np.unique(
        np.quantile(sample, np.arange(POINTS_AT_ONCE, total, POINTS_AT_ONCE) / total).astype(int) // SECOND
    )
    pieces = [np.split(own, np.searchsorted(own["time"], cuts * SECOND)) for own in series]
    for parts in zip(*pieces, strict=True):
        part = joined(parts)
        yield take(part, np.argsort(part["time"], kind="stable"))
