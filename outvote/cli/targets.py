"""The files that a command is asked to write."""

from collections.abc import Sequence
from pathlib import Path

from detectors.core.errors import OutvoteError


def check_targets(targets: Sequence[Path | None], sources: Sequence[str]) -> None:
    """Fail early on an output path that cannot be written, or that is also an input."""
    paths = [target.resolve() for target in targets if target]
    for target in filter(None, targets):
        if paths.count(target.resolve()) > 1:
            raise OutvoteError(f"{target} is named for two outputs: give each a file of its own")
        if target.is_dir() or not target.parent.is_dir():
            raise OutvoteError(f"cannot write {target}: name a file in a folder that exists")
        if target.exists() and any(Path(source).exists() and target.samefile(source) for source in sources):
            raise OutvoteError(f"{target} is also read: writing it would destroy your data, so choose another name")
