"""Progress bars that suit both a terminal and a log file."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

Watcher = Callable[[str, float], None]
_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class _WatchedBar(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if (watcher := _WATCHER.get()) and self.total:
            watcher(self.desc, self.n / self.total)


@contextmanager
def watch_progress(watcher: Watcher) -> Iterator[None]:
    """Work that is done inside this, on this thread, draws no bars: it tells `watcher` its name and its share done."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def progress_bar(description: str, total: float, visible: bool = True, **options: Any) -> tqdm:
    """A bar that appears only when the work takes a while. A watcher also hears of one that is not `visible`."""
    if _WATCHER.get():
        return _WatchedBar(options.get("iterable"), description, total, file=io.StringIO(), miniters=1)
    interval = 0.2 if sys.stderr.isatty() else 15
    defaults: dict[str, Any] = {"delay": 1, "leave": False, "unit": "img", "dynamic_ncols": True}
    return tqdm(desc=description, total=total, disable=not visible, mininterval=interval, **defaults | options)


def report(message: str) -> None:
    """Prints a line without tearing a bar."""
    tqdm.write(message, file=sys.stderr)
