"""A cache for work that repeats with every point, such as sorting a series' labels."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

# Bytes that one memo may hold: the labels of some 200,000 series.
BUDGET = 96 << 20
# Bytes that Python spends on an entry, besides its text.
ENTRY_OVERHEAD = 200


class Memo(dict[Key, Result]):
    """A function's results by argument. Bounded in bytes, not entries, as producers choose how long the keys are."""

    def __init__(self, compute: Callable[[Key], Result], budget: int = BUDGET) -> None:
        self._compute = compute
        self._budget = budget
        self._held = 0

    def __missing__(self, key: Key) -> Result:
        result = self._compute(key)
        size = len(repr((key, result))) + ENTRY_OVERHEAD
        if self._held + size > self._budget:
            self.clear()
            self._held = 0
        self._held += size
        self[key] = result
        return result
