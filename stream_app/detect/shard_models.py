"""The models of one shard: which versions it should have, and loading them into its engine."""

from collections.abc import Iterator

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rules
from detectors.engine import Engine, Loader
from detectors.model import Model
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import report
from stream_app.wire.blocks import ModelUpdate

LOAD_AT_ONCE = 1000  # models, which bounds the memory that their stored form takes
NO_MODEL = (0, 0)


class ShardModels:
    """A model that is gone or cannot be used is reported, and its series goes on without it."""

    def __init__(self, load: Loader, current: dict[str, tuple[int, int]], cursor: int) -> None:
        self.current = current  # by series, its version and when that was published
        self.cursor = cursor  # the registry's, at the last update
        self.changed = True  # since the registry last pinned the versions that a checkpoint needs
        self._load = load
        self._unusable: list[str] = []
        self._asleep: set[str] = set()  # series that the engine has forgotten; their next point loads their model

    def restore_engine(self, snapshot: bytes, rules: Rules) -> Engine:
        engine = Engine.restore(snapshot, rules, self._loaded, self._refuse)
        self._report_unusable()
        self._asleep = {series for series in self.current if series not in engine}
        return engine

    def let_sleep(self, names: list[str]) -> None:
        self._asleep.update(filter(self.current.__contains__, names))
        self.changed = True

    def wake(self, names: list[str], engine: Engine) -> None:
        if self._asleep and (woken := [series for series in names if series in self._asleep]):
            self._asleep.difference_update(woken)
            self._install({series: self.current[series] for series in woken}, engine)
            self.changed = True

    def versions(self, engine: Engine) -> dict[str, list[int]]:
        """For each series, those that a replay from a checkpoint may need."""
        return engine.versions() | {series: [self.current[series][0]] for series in self._asleep}

    def apply(self, update: ModelUpdate, engine: Engine) -> dict[str, int]:
        """Return the series that changed, each with its new version, or 0 if its model was deleted."""
        if update.cursor < self.cursor:
            return {}
        self.cursor = update.cursor
        changes = {series: new for series, new in update.models.items() if new != self.current.get(series, NO_MODEL)}
        for series, (version, _) in changes.items():
            if not version:
                del self.current[series]
                self._asleep.discard(series)
                engine.uninstall(series)
        self.current |= {series: changes[series] for series in changes if series in self._asleep}
        self._install({series: new for series, new in changes.items() if new[0] and series not in self._asleep}, engine)
        metrics.MODEL_CHANGES.inc(len(changes))
        self.changed |= bool(changes)
        return {series: version for series, (version, _) in changes.items()}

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

    def _report_unusable(self) -> None:
        if self._unusable:
            report(
                "model_unreadable", f"Going on without {len(self._unusable)} model(s). The first: {self._unusable[0]}"
            )
            self._unusable = []
