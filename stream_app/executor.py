"""Running a stage's work in a thread, so that a slow call holds up neither heartbeats nor the other stages."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

BRIEF_SECONDS = 0.01  # the work of a live fetch takes a few milliseconds

Result = TypeVar("Result")


class SerialExecutor:
    """One thread, which does what it is given in turn."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        future = self._thread.submit(work, *arguments)
        # The event loop stands still for brief work. Running side by side, the threads would trade the GIL at every
        # kernel and socket call, and each would finish later.
        if wait([future], BRIEF_SECONDS).not_done:
            return await asyncio.wrap_future(future)
        return future.result()
