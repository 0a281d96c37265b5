"""The canonical form of a series' name, whatever its source."""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_ESCAPED = re.compile(r'\\([\\"n])')
_LABEL = re.compile(r'\s*+([^\s=,{}"]++)\s*=\s*"((?:[^"\\]|\\.)*+)"\s*(?:,\s*)?')
_LABEL_SETS = re.compile(rf"(?:\{{(?:{_LABEL.pattern})*\}})+")
_REPLACED = re.compile(
    r"(exported_|kubernetes_|k8s_|service_)?(pod|instance|host|node|replicaset)_?(name|id|uid|ip)?"
    r"|uid|(container|image)_id|process_pid|pod_template_(hash|generation)|controller_revision_hash",
    re.IGNORECASE,
)


def series_name(name: str, labels: Mapping[str, str]) -> str:
    """Name a series as Prometheus does: labels sorted, and an empty label the same as none.

    >>> series_name("cpu", {"mode": "user", "host": "web1", "zone": ""})
    'cpu{host="web1",mode="user"}'
    """
    pairs = ",".join(f'{key}="{text.translate(_LABEL_ESCAPES)}"' for key, text in sorted(labels.items()) if text)
    return f"{name}{{{pairs}}}" if pairs else name


def canonical_name(written: str, labels: Mapping[str, str]) -> str:
    """`series_name` for a name that may hold labels of its own, in any order and spacing. Later labels win.

    >>> canonical_name('up{job="api", a="1"}', {"host": "web1"})
    'up{a="1",host="web1",job="api"}'
    >>> canonical_name("up{not labels}", {})
    'up{not labels}'
    """
    name, own = split_name(written)
    own.update(labels)
    return series_name(own.pop("__name__", name), own)


def split_name(series: str) -> tuple[str, dict[str, str]]:
    """The metric's name and the labels.

    >>> split_name('cpu{host="web1"}')
    ('cpu', {'host': 'web1'})
    """
    name = series.partition("{")[0]
    if not _LABEL_SETS.fullmatch(series, len(name)):
        return series, {}
    return name, {key: _ESCAPED.sub(_unescape, text) for key, text in _LABEL.findall(series, len(name))}


def family_of(series: str) -> str | None:
    """What stays of a name when its pod, container or host is replaced. None if it names none of those.

    >>> family_of('cpu{instance="10.0.0.7:80",job="api",k8s.pod.name="api-7d9f"}'), family_of('cpu{job="api"}')
    ('cpu{job="api"}', None)
    """
    name, labels = split_name(series)
    of_container = "image" in labels  # cAdvisor's series, where `id` and `name` are the container's
    lasting = {
        key: text
        for key, text in labels.items()
        if not (_REPLACED.fullmatch(key.replace(".", "_")) or (of_container and key in ("id", "name", "image")))
    }
    return series_name(name, lasting) if len(lasting) < len(labels) else None


def family_model_name(series: str) -> str | None:
    """What the model that the series shares with its siblings is stored as.

    >>> family_model_name('cpu{job="api",pod="api-7d9f"}')
    'cpu{job="api",sibling="*"}'
    """
    family = family_of(series)
    return family and canonical_name(family, {"sibling": "*"})


def with_family_models(series: Sequence[str]) -> list[str]:
    """The names under which the models of these series may be stored."""
    return [*series, *filter(None, set(map(family_model_name, series)))]


def is_family_model(name: str) -> bool:
    return 'sibling="*"' in name


def keys_of(names: Iterable[str]) -> Keys:
    """A number for each name, which is the same in every process."""
    return np.frombuffer(b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names]), "<u8")


def _unescape(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]
