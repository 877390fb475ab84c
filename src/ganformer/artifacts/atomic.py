"""Writes that either finish or leave the old file as it was."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ganformer.errors import UserError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_file(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """`durable` also waits for the disk, for files that must outlive a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # A full disk's error names no file.
        raise OSError(error.errno, error.strerror, str(path)) if error.errno and not error.filename else error from None
    finally:
        partial.unlink(missing_ok=True)


def safe_name(text: str) -> str:
    """A user's text as part of a file name, which cannot leave its folder."""
    return re.sub(r"\W+", "_", text).strip("_")[-40:]


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def exclusive_folder(folder: Path) -> Iterator[None]:
    """Keeps a second process out of `folder`, and clears what a killed one left half-written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout:
        raise UserError(f"{folder} is in use by another process; give this one its own folder") from None
    with lock:
        for partial in folder.rglob(f".*.[0-9]*{PARTIAL_SUFFIX}"):
            partial.unlink()
        yield
