"""Problems and verdicts that no worker made, for a console that is to be crowded."""

import numpy as np

from detectors.core.durations import MINUTE
from detectors.core.events import digest, rfc3339
from detectors.core.names import keys_of, series_name, split_name
from detectors.core.verdicts import Kind, Remark
from detectors.groups.evidence import EVIDENCE
from detectors.problems.events import ProblemEvent, TopSeries
from detectors.problems.record import Involved, ProblemRecord
from stream_app.wire.details import DETAIL, Details
from training.store.archive import Standing

MEMBERS = ("iforest", "dbscan", "thymeboost", "ocsvm", "lof", "level", "burst", "shortfall", "stuck", "zero", "leak")


def record(names, start, length, severity="page", is_open=False):
    id, metric = digest(f"{start} {names[0]}"), split_name(names[0])[0]
    labels = [split_name(name)[1] for name in names]
    groups = [series_name("", {"pod": each["pod"]}) for each in labels]
    top = [TopSeries(name, "spike", 310.0, 50.0, 7.5) for name in names]
    shared, count = dict(sorted(set.intersection(*(set(each.items()) for each in labels)))), len(set(groups))
    title = f"{metric} is 6.2 times the usual on " + (f"{count} pods" if count > 1 else labels[0]["pod"])

    def event(kind, time, reason=None):
        facts = rfc3339(time), rfc3339(start), title, shared, 7.5, len(names), count, top[:10], reason
        return ProblemEvent(digest(id + kind), id, kind, severity, *facts)

    events = [event("opened", start + MINUTE), *[event("resolved", start + length, "recovered")] * (not is_open)]
    return ProblemRecord(events, [Involved(*each, start, start + length) for each in zip(top, groups, strict=True)])


def store(archive, records, clock, still_open=()):
    by_id = {each.latest.problem: each for each in records}
    archive.problems.write({id: each.latest for id, each in by_id.items()}, by_id)
    archive.set_standing(Standing(clock, [*still_open, *(id for id, each in by_id.items() if not each.latest.reason)]))


def verdicts(keys, time, random, off=()):
    """A point of each series, of which those in `off` are anomalous."""
    evidence, details = np.zeros(len(keys), EVIDENCE), np.zeros(len(keys), DETAIL)
    anomalous = np.isin(keys, keys_of(off))
    evidence["key"], evidence["time"] = keys, time
    evidence["residual"] = random.normal(0, 4, len(keys)) + 260 * anomalous
    evidence["value"], evidence["score"] = 50 + evidence["residual"], np.abs(evidence["residual"]) / 30
    evidence["kind"], evidence["remarks"] = anomalous * Kind.SPIKE, anomalous * (Remark.ANOMALY | Remark.IN_INCIDENT)
    details["above"], details["below"], details["version"], details["votes"] = 20, 20, 1, anomalous * 0b111111
    return evidence, Details(details, random.integers(0, 30, (len(keys), len(MEMBERS)), np.uint8), [MEMBERS])
