"""The models of one shard: which versions it should have, and loading them into its engine."""

from collections.abc import Iterable, Iterator

from detectors.core.errors import OutvoteError
from detectors.core.names import family_model_name, is_family_model
from detectors.core.rules import Rules
from detectors.engine import Engine, Loader
from detectors.model import Model
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import report
from stream_app.wire.blocks import ModelUpdate

LOAD_AT_ONCE = 1000  # models, which bounds the memory that their stored form takes
NO_MODEL = (0, 0)


class ShardModels:
    """A model that is gone or cannot be used is reported, and its series goes on without it.

    Every shard knows the versions of all families' models, and loads one when a series of its own inherits it.
    """

    def __init__(self, load: Loader, current: dict[str, tuple[int, int]], cursor: int) -> None:
        self.current = current  # by series, its version and when that was published
        self.cursor = cursor  # the registry's, at the last update
        self.changed = True  # since the registry last pinned the versions that a checkpoint needs
        self._load, self._families = load, set(filter(is_family_model, current))
        self._unusable: list[str] = []
        self._asleep: set[str] = set()  # series that the engine has forgotten; their next point loads their model

    def restore_engine(self, snapshot: bytes, rules: Rules) -> Engine:
        engine = Engine.restore(snapshot, rules, self._loaded, self._refuse)
        self._report_unusable()
        self._asleep = {series for series in self.current if series not in engine} - self._families
        return engine

    def let_sleep(self, names: list[str]) -> None:
        self._asleep.update(filter(self.current.__contains__, names))
        self.changed = True

    def wake(self, names: list[str], engine: Engine) -> None:
        if self._asleep and (woken := [series for series in names if series in self._asleep]):
            self._asleep.difference_update(woken)
            self._install({series: self.current[series] for series in woken}, engine)
            self.changed = True

    def bequeath(self, names: Iterable[str], engine: Engine, families: set[str] | None = None) -> None:
        """Give each series that has no model that of its family, if it is one of `families` or by default any."""
        families = self._families if families is None else families
        heirs = self._heirs(names, families) if families else {}
        wanted = [(family, self.current[family][0]) for family in heirs]
        for (family, _), model in zip(wanted, self._loaded(wanted), strict=True):
            for inherited in map(model.inherited_by, heirs[family]) if model else ():
                try:
                    engine.install(inherited)
                except OutvoteError as error:
                    self._unusable.append(str(error))
        self._report_unusable()

    @property
    def has_families(self) -> bool:
        return bool(self._families)

    def versions(self, engine: Engine) -> dict[str, list[int]]:
        """For each series, those that a replay from a checkpoint may need."""
        versions = engine.versions()
        for name in self._asleep | self._families:
            versions.setdefault(name, []).append(self.current[name][0])
        return versions

    def apply(self, update: ModelUpdate, engine: Engine) -> dict[str, int]:
        """Return the series that changed, each with its new version, or 0 if its model was deleted."""
        if update.cursor < self.cursor:
            return {}
        self.cursor = update.cursor
        changes = {series: new for series, new in update.models.items() if new != self.current.get(series, NO_MODEL)}
        self.changed |= bool(changes)
        families = {name: changes.pop(name) for name in list(filter(is_family_model, changes))}
        for series, (version, _) in changes.items():
            if not version:
                del self.current[series]
                self._asleep.discard(series)
                engine.uninstall(series)
        self.current |= {series: changes[series] for series in changes if series in self._asleep}
        self._install({series: new for series, new in changes.items() if new[0] and series not in self._asleep}, engine)
        self._change_families(families, engine)
        metrics.MODEL_CHANGES.inc(len(changes))
        return {series: version for series, (version, _) in (changes | families).items()}

    def _change_families(self, changes: dict[str, tuple[int, int]], engine: Engine) -> None:
        deleted = {family for family, (version, _) in changes.items() if not version}
        for heirs in self._heirs(engine.names, deleted).values() if deleted else ():
            for series in heirs:
                engine.uninstall(series)
        self.current |= changes
        for family in deleted:
            del self.current[family]
        self._families = (self._families | changes.keys()) - deleted
        self.bequeath(engine.names, engine, changes.keys() - deleted)

    def _heirs(self, names: Iterable[str], families: set[str]) -> dict[str, list[str]]:
        heirs: dict[str, list[str]] = {}
        for series in names:
            if series not in self.current and (family := family_model_name(series)) in families:
                heirs.setdefault(family, []).append(series)
        return heirs

    def _install(self, models: dict[str, tuple[int, int]], engine: Engine) -> None:
        for model in filter(None, self._loaded([(series, version) for series, (version, _) in models.items()])):
            try:
                engine.install(model)
            except OutvoteError as error:
                self._refuse(model, error)
            else:
                self.current[model.series] = models[model.series]
        self._report_unusable()

    def _loaded(self, wanted: list[tuple[str, int]]) -> Iterator[Model | None]:
        for start in range(0, len(wanted), LOAD_AT_ONCE):
            part = wanted[start : start + LOAD_AT_ONCE]
            for (series, version), model in zip(part, self._load(part), strict=True):
                if model is None:
                    self._go_without(series, version, f"the model of {series!r} is missing or corrupt")
                yield model

    def _refuse(self, model: Model, error: OutvoteError) -> None:
        self._go_without(model.series, model.version, str(error))

    def _go_without(self, series: str, version: int, cause: str) -> None:
        self._unusable.append(cause)
        if self.current.get(series, NO_MODEL)[0] == version:
            del self.current[series]
            self._families.discard(series)

    def _report_unusable(self) -> None:
        if self._unusable:
            report(
                "model_unreadable", f"Going on without {len(self._unusable)} model(s). The first: {self._unusable[0]}"
            )
            self._unusable = []
