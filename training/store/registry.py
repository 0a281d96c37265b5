"""Versioned models in Redis. `registry.lua` holds the layout, and makes each change atomic."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import msgspec
import redis
from redis.exceptions import NoScriptError

from detectors.core.durations import SECOND
from detectors.core.errors import NewerFormat, OutvoteError
from detectors.model import Model
from training.store.connection import connect, explained

__all__ = ["Registry", "Summary", "connect", "explained"]

KEPT_VERSIONS = 3  # the current one and two to roll back to; each costs Redis a whole model per series
FIELDS_PER_REQUEST = 1000  # keeps Redis free for the workers between the parts of a large read

_KEYS = ("bytes", "summaries", "kept", "issued", "feed", "pins", "held")
_SCRIPT = files(__package__).joinpath("registry.lua").read_text()
_decode_changes = msgspec.msgpack.Decoder(list[tuple[str, int, int]]).decode
log = logging.getLogger(__name__)


class Summary(msgspec.Struct, frozen=True, gc=False):
    """What a list shows of a model, stored beside it so that a list loads no model."""

    published: int
    start: int
    end: int
    points: int
    step: int
    periods: tuple[str, ...]
    members: tuple[str, ...]

    @classmethod
    def of(cls, model: Model) -> "Summary":
        periods = tuple(map(str, model.baseline.seasons))
        members = tuple(member.name for member in model.members)
        return cls(round(time.time() * SECOND), model.start, model.end, model.points, model.step, periods, members)


class Registry:
    """The models of one deployment. Its methods pass the client's errors on, so that a worker can wait and retry."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client = client
        self._keys = {key: f"{name}:models:{key}" for key in _KEYS}
        self._script = client.register_script(_SCRIPT)

    def publish(self, model: Model) -> Model:
        """Make a model its series' current one, under a version number that the series never had."""
        summary = msgspec.msgpack.encode(Summary.of(model))
        version = self._run("publish", model.series, model.to_bytes(), summary, KEPT_VERSIONS)
        return msgspec.structs.replace(model, version=version)

    def rollback(self, series: str, version: int | None = None) -> int:
        """Go to a kept version, by default the older one that was last in use, and return its number."""
        versions = self.require(series)
        reached = version if version == versions[-1] else self._run("rollback", series, version or 0)
        if not reached:
            wanted = f"version {version}" if version else f"version before {versions[-1]}"
            raise OutvoteError(f"{series!r} has no {wanted}: the kept versions are {sorted(versions)}")
        return reached

    def delete(self, series: str) -> bool:
        """Remove every version of a series, and say whether it had any."""
        return bool(self._run("delete", series))

    def versions(self, series: str) -> list[int]:
        """The kept versions, with the current one last."""
        return [int(version) for version in (self._read("kept", [series])[0] or b"").split()]

    def require(self, series: str) -> list[int]:
        """The kept versions of a series that must have some."""
        if not (versions := self.versions(series)):
            raise OutvoteError(f"{series!r} has no model: `outvote models list` shows the series that have one")
        return versions

    def current(self, series: Sequence[str]) -> list[int]:
        """The current version of each series, or 0 where it has no model."""
        return [int(versions.split()[-1]) if versions else 0 for versions in self._read("kept", series)]

    def catalogue(self, wanted: Callable[[str], object] = bool) -> dict[str, int]:
        """The current version of every wanted series, in name order."""
        kept = self._client.hscan_iter(self._keys["kept"], count=FIELDS_PER_REQUEST)
        found = ((series.decode(), versions) for series, versions in kept)
        return dict(sorted((series, int(versions.split()[-1])) for series, versions in found if wanted(series)))

    def summaries(self, wanted: Iterable[tuple[str, int]]) -> list[Summary | None]:
        """None for a version that is no longer kept."""
        decoder = msgspec.msgpack.Decoder(Summary)
        return [decoder.decode(data) if data else None for data in self._read("summaries", _fields(wanted))]

    def get(self, series: str, version: int | None = None) -> Model:
        """One model, by default the current one."""
        versions = self.require(series)
        version = version or versions[-1]
        (data,) = self._read("bytes", _fields([(series, version)]))
        if data is None:
            raise OutvoteError(f"{series!r} has no version {version}: the kept versions are {sorted(versions)}")
        return _open(data, version)

    def load(self, wanted: Sequence[tuple[str, int]]) -> list[Model | None]:
        """Models by series and version. None stands for one that is gone, or corrupt, which is logged.

        Raises `NewerFormat`: such a model is sound, and must be neither passed over nor replaced.
        """
        models: list[Model | None] = []
        for (series, version), data in zip(wanted, self._read("bytes", _fields(wanted)), strict=True):
            try:
                models.append(_open(data, version) if data else None)
            except NewerFormat as error:
                raise NewerFormat(f"version {version} of {series!r}: {error}") from None
            except OutvoteError as error:
                log.warning("Passing over version %d of %r: %s", version, series, error)
                models.append(None)
        return models

    def changes(self, after: int = 0) -> tuple[int, dict[str, tuple[int, int]]]:
        """A new cursor, and for each series that changed after the given one, its version and when that was published.

        Version 0 means deleted, and cursor 0 gives every series. A series may be listed again with no change.
        Emptying Redis is reported as no change, and starts the numbering anew: the time tells such versions apart.
        """
        changes = {}
        while True:
            after, packed = self._run("changes", after, FIELDS_PER_REQUEST)
            part = _decode_changes(packed)
            changes.update({series: (version, published) for series, version, published in part})
            if len(part) < FIELDS_PER_REQUEST:
                return after, changes

    def pin(self, holder: str, versions: Mapping[str, Iterable[int]]) -> None:
        """Keep these versions loadable through pruning and deletion, in place of what the holder pinned before."""
        fields = _fields((series, version) for series, numbers in versions.items() for version in set(numbers))
        self._run("pin", holder, msgspec.msgpack.encode(fields))

    def _run(self, function: str, *arguments: str | bytes | int) -> Any:
        call = partial(self._script, list(self._keys.values()), [function, *arguments])
        try:
            return call()
        except NoScriptError:  # it was loaded into a primary that has just been replaced
            return call()

    def _read(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        values: list[Any] = []
        for first in range(0, len(fields), FIELDS_PER_REQUEST):
            values += self._client.hmget(self._keys[key], fields[first : first + FIELDS_PER_REQUEST])
        return values


def _fields(models: Iterable[tuple[str, int]]) -> list[str]:
    return [f"{version}:{series}" for series, version in models]


def _open(data: bytes, version: int) -> Model:
    return msgspec.structs.replace(Model.from_bytes(data), version=version)
