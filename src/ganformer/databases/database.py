"""The result of `synthesize`, and its folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.fitted import save_fitted
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import load_tensors
from ganformer.control.files import save_controls
from ganformer.databases import layout
from ganformer.databases.data_card import data_card
from ganformer.databases.dataset import FaceDataset
from ganformer.databases.faces import DatabaseFaces, Variation
from ganformer.databases.pictures import Pictures
from ganformer.databases.selection import Selection
from ganformer.predictors.weights import WeightsRecord
from ganformer.progress import progress_bar
from ganformer.sampling.batches import in_batches
from ganformer.sampling.ranks import ALONE, Ranks
from ganformer.sampling.rendering import render
from ganformer.scoring.real_faces import RealFaces

SHARD = 128  # Identities in one file of latents.
GROWING = ("identities", "images")


@dataclass
class Database:
    """Identities, each as a candidate's number. Their faces are made when they are asked for.

    Attributes:
        limits: The `threshold` between identities and its `basis`; the `leak_threshold`; the `match_threshold` of
            variations; and whether it holds `faces_only`.
        real: The training faces that identities were kept away from, if any.
    """

    settings: dict[str, Any] = field(repr=False)
    faces: DatabaseFaces = field(repr=False)
    pictures: Pictures = field(repr=False)
    selection: Selection = field(repr=False)
    limits: dict[str, Any]
    real: RealFaces | None = field(repr=False)
    recogniser: WeightsRecord = field(repr=False)

    def __len__(self) -> int:
        return len(self.selection.accepted)

    def __getitem__(self, identity: int) -> list[Image.Image]:
        """One identity's faces, in the order of `variations`."""
        return [Image.fromarray(face) for face in self.pixels(identity)]

    def pixels(self, identity: int) -> np.ndarray:
        row = range(len(self))[identity]
        return render(self.faces.generator, self.latents([row])[0])

    def latents(self, identities: Sequence[int]) -> Tensor:
        return self.faces.latents(self.selection.identities(identities))

    @property
    def variations(self) -> list[Variation]:
        return self.faces.variations

    @cached_property
    def w(self) -> Tensor:
        """[identities, variations, components + 1, d]."""
        return torch.cat([self.latents(rows) for rows in in_batches(range(len(self)), SHARD)])

    def dataset(self, transform: Callable[[Tensor], Any] | None = None) -> FaceDataset:
        """The same faces for a DataLoader, made when it asks for them: uint8 [3, H, W], and the identity's number."""
        return FaceDataset(self.faces, self.selection.identities(range(len(self))), transform)

    def manifest(self) -> tuple[list[str], Iterator[list[object]]]:
        """The columns and rows of manifest.csv."""
        groups = ["group"] if self.selection.groups else []
        if self.faces.generator.config.classes:
            groups.append("class")
        columns = ["file", "identity", "attribute", "scale", "fold", "candidate", *groups, *self.faces.value_names]
        return columns, (row for identity in range(len(self)) for row in self._manifest_rows(identity))

    def save(self, folder: str | Path) -> None:
        folder = Path(folder).expanduser()
        with output_folder(folder, "database", self.settings, GROWING):
            self.selection.save(folder, self.limits)
            self.write(folder)

    def write(self, folder: Path, ranks: Ranks = ALONE) -> None:
        """Into a folder that the first rank has claimed. Faces that are there already are kept."""
        shards = list(in_batches(range(len(self)), SHARD))[ranks.rank :: ranks.count]
        for rows in progress_bar("Rendering", len(shards), ranks.first, iterable=shards, unit="shard"):
            self._write_shard(rows, folder)
        ranks.wait()
        if not ranks.first:
            return
        for number, direction in enumerate(self.faces.directions, start=1):
            direction.save(folder / "directions", self.settings["generator"], f"{number}.pt")
        if self.settings["controls"]:
            save_controls(self.faces.controller.controls, self.faces.generator, folder)
        pairs = layout.pair_lines(len(self), len(self.variations), self.faces.seed)
        write_text(folder / "pairs.txt", "\n".join(pairs) + "\n")
        card = data_card(self.settings, self.limits, self.selection, self.real, self.recogniser)
        write_text(folder / "README.md", card)
        write_table(folder / layout.MANIFEST, *self.manifest())

    def _write_shard(self, rows: Sequence[int], folder: Path) -> None:
        """Its latents are written after its pictures, and so say which of those are done."""
        path = folder / "latents" / f"{layout.identity_name(rows[0])}.pt"
        stored = load_tensors(path, "database", mapped=False)["w"] if path.exists() else None
        missing = torch.ones(len(rows), len(self.variations), dtype=torch.bool)
        if stored is not None:
            missing[: stored.shape[0], : stored.shape[1]] = False
        if not missing.any():
            return
        layout.mark_unfinished(folder)
        latents = self.latents(rows)
        if stored is not None:
            latents[: stored.shape[0], : stored.shape[1]] = stored
        names = [layout.image_name(rows[row], image) for row, image in missing.nonzero().tolist()]
        self.pictures.write(latents[missing], names, folder)
        save_fitted(path, "database", {"w": latents.cpu(), "first_identity": rows[0]}, self.settings["generator"])

    def _manifest_rows(self, identity: int) -> Iterator[list[object]]:
        selection = self.selection
        shared: list[object] = [identity % layout.fold_count(len(self)), selection.accepted[identity]]
        if selection.groups:
            shared.append(self.settings["groups"][selection.groups[identity]])
        if (labels := self.faces.labels(selection.identities([identity]))) is not None:
            shared.append(self.faces.generator.config.classes[labels[0]])
        names = self.faces.value_names
        for image, (variation, values) in enumerate(self.faces.described(selection.identities([identity]))):
            file = f"images/{layout.image_name(identity, image)}"
            yield [file, layout.identity_name(identity), *variation, *shared, *map(values.get, names)]
