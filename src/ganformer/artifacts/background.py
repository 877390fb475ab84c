"""Files that are read and written while a device computes."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

JOBS_WAITING = 8  # This bounds the memory.
MOST_READERS = 8  # Each may hold a whole decoded photo.


@contextmanager
def background_writes() -> Iterator[Callable[..., None]]:
    """Yields `submit(function, *arguments)`. The block ends when all jobs have, and raises what any of them raised."""
    jobs: deque[Future[None]] = deque()
    with ThreadPoolExecutor() as pool:

        def submit(function: Callable[..., None], *arguments: object) -> None:
            jobs.append(pool.submit(function, *arguments))
            if len(jobs) > JOBS_WAITING:
                jobs.popleft().result()

        yield submit
        for job in jobs:
            job.result()


def read_ahead[Item, Result](read: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """`map`, in threads that stay this far ahead. Pillow and PyTorch release the interpreter's lock as they work."""
    jobs: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_READERS))
    try:
        with warnings.catch_warnings():  # Threads that each silence warnings for a while can leave them silenced.
            for item in items:
                jobs.append(pool.submit(read, item))
                if len(jobs) > ahead:
                    yield jobs.popleft().result()
            while jobs:
                yield jobs.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
