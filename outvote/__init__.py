"""The command line, the settings and the Python API: `outvote.fit` and `outvote.detect`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detectors.answers.given import Mute
    from detectors.core.errors import OutvoteError
    from detectors.core.rules import Rule
    from detectors.model import Model
    from outvote.api import detect, evaluate, fit, problems

__all__ = ["Model", "Mute", "OutvoteError", "Rule", "detect", "evaluate", "fit", "problems"]


def __getattr__(name: str) -> Any:
    # On first use, because the command line and the workers import this package too, and need no pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from outvote import api

    return getattr(api, name)
