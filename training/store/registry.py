"""Versioned models in Redis. `registry.lua` holds the layout, and makes each change atomic."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any, Generic, TypeVar

import msgspec
import redis
from redis.exceptions import NoScriptError

from detectors.core.durations import SECOND
from detectors.core.errors import NewerFormat, OutvoteError
from detectors.groups.model import GroupModel
from detectors.model import Model
from training.store.connection import connect, explained

__all__ = ["GroupRegistry", "Registry", "Shelf", "Summary", "connect", "explained"]

KEPT_VERSIONS = 3  # the current one and two to roll back to; each costs Redis a whole model per series
FIELDS_PER_REQUEST = 1000  # keeps Redis free for the workers between the parts of a large read

_KEYS = ("bytes", "summaries", "kept", "issued", "feed", "pins", "held")
_SCRIPT = files(__package__).joinpath("registry.lua").read_text()
_decode_changes = msgspec.msgpack.Decoder(list[tuple[str, int, int]]).decode
log = logging.getLogger(__name__)
Stored = TypeVar("Stored", Model, GroupModel)


class Summary(msgspec.Struct, frozen=True, gc=False):
    """What a list shows of a model, stored beside it so that a list loads no model."""

    published: int
    start: int
    end: int
    points: int
    step: int
    periods: tuple[str, ...]
    members: tuple[str, ...]


class Shelf(ABC, Generic[Stored]):
    """One kind of model of one deployment. It passes the client's errors on, so that a worker can wait and retry."""

    _prefix: str  # in the keys
    _kind: type[Stored]
    _listing: str  # the command

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client = client
        self._keys = {key: f"{name}:{self._prefix}:{key}" for key in _KEYS}
        self._script = client.register_script(_SCRIPT)

    @abstractmethod
    def _summarise(self, model: Stored) -> tuple[str, Summary]:
        """Its name and its summary."""

    def publish(self, model: Stored) -> Stored:
        """Make a model its series' current one, under a version number that the series never had."""
        name, summary = self._summarise(model)
        version = self._run("publish", name, model.to_bytes(), msgspec.msgpack.encode(summary), KEPT_VERSIONS)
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
            raise OutvoteError(f"{series!r} has no model: `{self._listing}` shows those that have one")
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

    def get(self, series: str, version: int | None = None) -> Stored:
        """One model, by default the current one."""
        versions = self.require(series)
        version = version or versions[-1]
        (data,) = self._read("bytes", _fields([(series, version)]))
        if data is None:
            raise OutvoteError(f"{series!r} has no version {version}: the kept versions are {sorted(versions)}")
        return self._open(data, version)

    def load(self, wanted: Sequence[tuple[str, int]]) -> list[Stored | None]:
        """Models by series and version. None stands for one that is gone, or corrupt, which is logged.

        Raises `NewerFormat`: such a model is sound, and must be neither passed over nor replaced.
        """
        models: list[Stored | None] = []
        for (series, version), data in zip(wanted, self._read("bytes", _fields(wanted)), strict=True):
            try:
                models.append(self._open(data, version) if data else None)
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

    def _open(self, data: bytes, version: int) -> Stored:
        return msgspec.structs.replace(self._kind.from_bytes(data), version=version)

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


class Registry(Shelf[Model]):
    _prefix, _kind, _listing = "models", Model, "outvote models list"

    def _summarise(self, model: Model) -> tuple[str, Summary]:
        periods, members = tuple(map(str, model.baseline.seasons)), tuple(member.name for member in model.members)
        return model.series, Summary(_now(), model.start, model.end, model.points, model.step, periods, members)


class GroupRegistry(Shelf[GroupModel]):
    _prefix, _kind, _listing = "groups", GroupModel, "outvote models list --groups"

    def _summarise(self, model: GroupModel) -> tuple[str, Summary]:
        members = tuple(member.name for member in model.relation.members) if model.relation else ()
        points = (model.end - model.start) // max(model.step, 1) + 1
        return model.name, Summary(_now(), model.start, model.end, points, model.step, (), members)


def _fields(models: Iterable[tuple[str, int]]) -> list[str]:
    return [f"{version}:{series}" for series, version in models]


def _now() -> int:
    return round(time.time() * SECOND)
