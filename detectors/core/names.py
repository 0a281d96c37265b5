"""The canonical form of a series' name, whatever its source."""

import re
from collections.abc import Mapping

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_ESCAPED = re.compile(r'\\([\\"n])')
_LABEL = re.compile(r'\s*+([^\s=,{}"]++)\s*=\s*"((?:[^"\\]|\\.)*+)"\s*(?:,\s*)?')
_LABEL_SETS = re.compile(rf"(?:\{{(?:{_LABEL.pattern})*\}})+")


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
    name, own = written.partition("{")[0], {}
    if _LABEL_SETS.fullmatch(written, len(name)):
        own = {key: _ESCAPED.sub(_unescape, text) for key, text in _LABEL.findall(written, len(name))}
    else:
        name = written
    own.update(labels)
    return series_name(own.pop("__name__", name), own)


def _unescape(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]
