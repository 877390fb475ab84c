"""Progress bars that suit both a terminal and a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: float, visible: bool = True, **options: Any) -> tqdm:
    """A bar that appears only when the work takes a while."""
    interval = 0.2 if sys.stderr.isatty() else 15
    defaults: dict[str, Any] = {"delay": 1, "leave": False, "unit": "img", "dynamic_ncols": True}
    return tqdm(desc=description, total=total, disable=not visible, mininterval=interval, **defaults | options)


def report(message: str) -> None:
    """Prints a line without tearing a bar."""
    tqdm.write(message, file=sys.stderr)
