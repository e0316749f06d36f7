"""The local pool: a process per core. Workers never open the catalog; their parent writes."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice
from typing import TypeVar

import loky

from webface.errors import WebfaceError

Job = TypeVar("Job")
Result = TypeVar("Result")

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_GPU_WORKERS = 4  # each holds its own copy of the networks in the GPU's memory

# loky replaces a worker whose memory has grown, as one large photo makes it, and says so.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")


def pool_size(workers: int, device: str = "cpu") -> int:
    """The `workers` setting, where 0 means one per core."""
    cores: int = loky.cpu_count()
    return workers or (min(cores, _GPU_WORKERS) if device == "cuda" else cores)


def run_in_pool(work: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Iterator[Result]:
    """Yield each job's result, in order, with only a few jobs in hand at a time."""
    jobs = iter(jobs)
    if not (first := list(islice(jobs, workers))):
        return
    # Unlike multiprocessing's, loky's workers do not run the user's script again.
    pool = loky.ProcessPoolExecutor(len(first), initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD)
    in_hand: deque[Future[Result]] = deque()
    try:
        for job in chain(first, jobs):
            in_hand.append(pool.submit(work, job))
            if len(in_hand) >= 2 * workers:
                yield in_hand.popleft().result()
        while in_hand:
            yield in_hand.popleft().result()
    except BrokenExecutor as error:
        raise WebfaceError(
            "A worker process died, perhaps for lack of memory. Finished work is kept: "
            "run the command again, with fewer `workers` in the settings if it happens again."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
