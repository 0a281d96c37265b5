"""Keeping apart the series of OTLP instrumentation scopes that would otherwise have one name.

This looks at one message and remembers nothing, so every worker, every replay and training give the same names.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

from detectors.core.names import series_name
from stream_app.formats.common.base import PointBuffer
from stream_app.formats.common.otlp import Attributes

PREFIX = "otel.scope."  # as in OpenTelemetry's conventions for formats that have no scopes


class Scope(NamedTuple):
    name: str
    version: str
    attributes: Any  # still encoded


@contextmanager
def scopes_apart(out: PointBuffer, attributes: Attributes[Any]) -> Iterator[Callable[[Scope], None]]:
    """Gives a function to call before each scope's points are added. Series that two scopes share get labels."""
    scopes: list[Scope] = []
    firsts: list[int] = []

    def begin(scope: Scope) -> None:
        scopes.append(scope)
        firsts.append(len(out))

    with out.relabelling():
        yield begin
        if len(set(scopes)) < 2:
            return
        spans = [range(*ends) for ends in pairwise([*firsts, len(out)])]
        identities = [_labels(attributes.texts(each.attributes) | {"name": each.name}) for each in scopes]
        _label_shared(out, identities, spans, lambda names, _: names)
        # An upgrade must not start new series, so a version tells apart only those that report at the same time.
        if len(set(scopes)) > len(set(identities)):
            versions = [_labels({"version": each.version}) for each in scopes]
            _label_shared(out, versions, spans, lambda names, times: list(zip(names, times, strict=True)))


def _labels(fields: dict[str, str]) -> str:
    return series_name("", {PREFIX + key: text for key, text in fields.items()})


def _label_shared(
    out: PointBuffer, labels: list[str], spans: list[range], keys_of: Callable[..., Sequence[Hashable]]
) -> None:
    """Give a span's labels to each of its points whose key is also in a span with other labels."""
    keys = [keys_of(*out.named(span)) for span in spans]
    by_labels: dict[str, set[Hashable]] = {}
    for label, own in zip(labels, keys, strict=True):
        by_labels.setdefault(label, set()).update(own)
    holders = Counter[Hashable]()
    for distinct in by_labels.values():
        holders.update(distinct)
    if holders.total() > len(holders):
        for label, span, own in zip(labels, spans, keys, strict=True):
            out.relabel([point for point, key in zip(span, own, strict=True) if holders[key] > 1], label)
