"""The result of `project`, and its folder."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.artifacts.fitted import require_own
from ganformer.artifacts.folders import RECORD, output_folder, read_record
from ganformer.artifacts.tables import write_table
from ganformer.errors import require
from ganformer.figures.sheets import save_png, titled_grid
from ganformer.imaging.pixels import to_pil
from ganformer.networks.generator import Generator
from ganformer.projection.store import FolderStore, Record, Store, record_path

SCORES = ("lpips", "mahalanobis", "similarity")
FINDINGS = (*SCORES, "resembles", "faces", "problem")
PAIRS_PER_SHEET = 32


@dataclass
class Projections:
    """Projected photos. They show real people, so treat them as you do the photos.

    Attributes:
        files: All the photos' names. `names`, `w` and the rest leave out those in `problems`.
    """

    settings: dict[str, Any] = field(repr=False)
    store: Store = field(repr=False)
    files: list[str]

    def __iter__(self) -> Iterator[Record]:
        """The records that have a latent, read one at a time."""
        return (record for record in self._records() if not record["problem"])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def names(self) -> list[str]:
        return [record["file"] for record in self]

    @property
    def w(self) -> Tensor:
        return torch.stack([record["w"] for record in self])

    @property
    def images(self) -> list[Image.Image]:
        """What the generator makes of `w`, with any tuning."""
        return to_pil(torch.stack([record["result"] for record in self]))

    @property
    def scores(self) -> dict[str, Tensor]:
        """For each photo: LPIPS, the Mahalanobis distance and, if a recogniser was given, the similarity."""
        rows = [{name: record[name] for name in SCORES if name in record} for record in self]
        return {name: torch.tensor([row[name] for row in rows]) for name in (rows[0] if rows else [])}

    @property
    def summary(self) -> dict[str, float]:
        return {name: statistics.fmean(values.tolist()) for name, values in self.scores.items()}

    @property
    def problems(self) -> dict[str, str]:
        return {record["file"]: record["problem"] for record in self._records() if record["problem"]}

    @property
    def unlike(self) -> list[str]:
        """The photos whose projections are no nearer to them than unrelated faces can be."""
        return [record["file"] for record in self if record.get("resembles") is False]

    @property
    def origin(self) -> str:
        return str(self.store.folder.resolve()) if isinstance(self.store, FolderStore) else "memory"

    def require_of(self, generator: Generator) -> None:
        require_own("this set of projections", self.settings["generator"], generator.fingerprint())

    def save(self, folder: str | Path) -> None:
        target = FolderStore(folder)
        with output_folder(target.folder, "projections", self.settings):
            for record in self._records():
                target.write(record)
            self.write_overview(target.folder)

    def write_overview(self, folder: Path) -> None:
        """The manifest, and sheets of each photo beside its projection."""
        rows, tiles = [], []
        for place, record in enumerate(self._records()):
            rows.append((record["file"], record["labels"], [record.get(name) for name in FINDINGS]))
            if not record["problem"]:
                tiles += [record[side].permute(1, 2, 0).numpy() for side in ("target", "result")]
            if tiles and ((place + 1) % PAIRS_PER_SHEET == 0 or place + 1 == len(self.files)):
                sheet = titled_grid(np.stack(tiles), ["photo", "projection"] * min(len(tiles) // 2, 4))
                save_png(sheet, folder / f"sheets/{place // PAIRS_PER_SHEET + 1:04d}.png")
                tiles = []
        columns = list(dict.fromkeys(name for _, labels, _ in rows for name in labels))
        write_table(
            folder / "manifest.csv",
            ("file", *columns, *FINDINGS, "record"),
            ((name, *map(labels.get, columns), *values, record_path(name)) for name, labels, values in rows),
        )

    def _records(self) -> Iterator[Record]:
        for name in self.files:
            record = self.store.read(name)
            require(record, f"{name} has no record; under DDP, `out=` must be a folder that all nodes share")
            assert record is not None
            yield record


def load_projections(folder: str | Path, generator: Generator) -> Projections:
    """A folder that `project` wrote. A latent means nothing to another generator, so that is refused."""
    store = FolderStore(folder)
    require((store.folder / RECORD).exists(), f"{store.folder} is not a folder of projections")
    settings = read_record(store.folder, "projections")
    require_own(str(store.folder), settings["generator"], generator.fingerprint())
    return Projections(settings, store, store.names())
