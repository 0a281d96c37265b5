"""Work spread over this machine's cores or a Dask cluster.

Tasks are submitted lazily and results are yielded as they finish, so memory does not grow with the job.
"""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from detectors.core.errors import OutvoteError

Task = TypeVar("Task")
Result = TypeVar("Result")

ORPHAN_CHECK_SECONDS = 0.5
DASK_SECONDS = 10  # to reach the scheduler, and again for its first worker
DASK_TASKS_PER_THREAD = 4  # in flight, so that no worker waits for the network


def on_cores(work: Callable[[Task], Result], tasks: Iterator[Task], jobs: int) -> Iterator[Result]:
    """BLAS is held to one thread: more would compete with the other processes, and could change the order of sums."""
    if jobs <= 1:
        with threadpool_limits(1):
            yield from map(work, tasks)
        return
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(
            jobs,
            return_as="generator_unordered",
            max_nbytes=None,
            initializer=_exit_with_parent,
            initargs=(os.getpid(),),
        )
        warnings.filterwarnings("ignore", module="joblib.parallel", message=r"\d+ tasks")  # on Ctrl-C, about those left
        try:
            yield from pool(map(delayed(work), tasks))
        except TerminatedWorkerError:
            raise OutvoteError("a training process was killed, most likely for memory: give a lower --jobs") from None


def on_dask(work: Callable[[Task], Result], tasks: Iterator[Task], address: str) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise OutvoteError("--dask needs the dask extra: run pip install '.[dask]' in a clone of Outvote") from None
    try:
        client = Client(address, timeout=DASK_SECONDS)
    except (OSError, ValueError):
        raise OutvoteError(f"no Dask scheduler answers at {address}: give its address, as in tcp://host:8786") from None
    with client:
        try:
            client.wait_for_workers(1, DASK_SECONDS)
        except TimeoutError:
            raise OutvoteError(f"the Dask scheduler at {address} has no workers") from None
        running = as_completed()
        while True:
            room = DASK_TASKS_PER_THREAD * max(1, sum(client.nthreads().values())) - running.count()
            running.update([client.submit(work, task, pure=False) for task in islice(tasks, max(room, 0))])
            if running.is_empty():
                return
            try:
                results = client.gather(running.next_batch())
            except (KilledWorker, OSError, RuntimeError, ImportError, CancelledError) as error:
                raise OutvoteError(
                    f"the Dask cluster at {address} failed ({type(error).__name__}): "
                    "check that it runs, and that its workers have this version of Outvote and enough memory"
                ) from error
            yield from results


def _exit_with_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(ORPHAN_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
