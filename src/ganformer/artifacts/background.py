"""Files that are written while the next ones are computed."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

JOBS_WAITING = 8  # This bounds the memory.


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
