"""`ganformer prepare`."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.errors import require, require_positive
from ganformer.figures.sheets import save_png
from ganformer.imaging.collection import ImageCollection
from ganformer.imaging.decoding import UnreadableImage, centre_square
from ganformer.progress import progress_bar, report

PREPARED_NAME = re.compile(r".*-[0-9a-f]{12}\.png")
MAX_RESOLUTION = 4096


def prepare(source: Path, *, out: Path, resolution: int = 256, workers: int | None = None) -> None:
    """Write a folder or zip of photos as upright, square, 8-bit PNGs, with a manifest. A rerun does only what is new.

    Args:
        source: The folder or zip.
        out: The folder to write.
        resolution: The size of the PNGs.
        workers: Images worked on at once; by default one per core.
    """
    require_positive(resolution=resolution, workers=1 if workers is None else workers)
    require(resolution <= MAX_RESOLUTION, f"resolution must be at most {MAX_RESOLUTION}")
    require(not out.resolve().is_relative_to(source.resolve()), "--out must not be inside the source folder")
    files = ImageCollection(source)
    targets = {name: _target(name, version) for name, version in files.versions.items()}

    def convert(name: str) -> str:
        """Returns what is wrong with the file, if anything."""
        try:
            if not (out / targets[name]).exists():
                save_png(centre_square(files.read(name, resolution), resolution), out / targets[name])
        except UnreadableImage as error:
            return str(error)
        return ""

    with output_folder(out, "prepared images", {"source": str(source.resolve()), "resolution": resolution}):
        rows = []
        # Pillow releases the interpreter lock while it decodes, resizes and compresses, so threads suffice.
        pool = ThreadPoolExecutor(workers or os.cpu_count())
        try:
            with progress_bar("Preparing", len(files)) as bar:
                for name, problem in zip(files.names, pool.map(convert, files.names), strict=True):
                    if problem:
                        report(f"Skipping {name}: {problem}")
                    rows.append(("" if problem else targets[name], name, problem))
                    bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
        write_table(out / "manifest.csv", ("file", "source", "problem"), rows)
        failed = sum(bool(problem) for *_, problem in rows)
        require(failed < len(rows), f"none of the {failed} images in {source} can be read")
        removed = _remove_outdated(out, set(targets.values()))
    print(
        f"{len(rows) - failed:,} images in {out}; {failed:,} unreadable"
        + f"; {removed:,} outdated removed" * bool(removed)
    )


def _target(name: str, version: str) -> str:
    """A safe path that changes with the source file, so that an existing PNG is always up to date."""
    digest = hashlib.sha256(ascii((name, version)).encode()).hexdigest()[:12]
    stem = re.sub(r"\W+", "_", PurePosixPath(name).stem)[:40]
    return f"images/{digest[:2]}/{stem}-{digest}.png"


def _remove_outdated(out: Path, current: set[str]) -> int:
    """A photo that was changed or withdrawn must not live on in the training set."""
    found = (path for path in out.glob("images/*/*.png") if PREPARED_NAME.fullmatch(path.name))
    outdated = [path for path in found if path.relative_to(out).as_posix() not in current]
    for path in outdated:
        path.unlink()
    return len(outdated)
