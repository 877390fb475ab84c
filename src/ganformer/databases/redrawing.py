"""Drawing each image of the identities, again and again until it passes the tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ganformer.databases import layout
from ganformer.databases.drawn_faces import FIRST_FACE
from ganformer.databases.inspection import Inspector
from ganformer.databases.selection import UNDRAWN, Selection
from ganformer.figures.sheets import save_png
from ganformer.imaging.pixels import to_uint8
from ganformer.progress import progress_bar
from ganformer.sampling.batches import in_batches
from ganformer.sampling.ranks import Ranks

IMAGES_AT_ONCE = 512  # On each rank; enough that later attempts still fill a batch.
PIXELS_AT_ONCE = 2**25
Place = list[int]  # An identity's number, and that of one of its images.


@dataclass
class Drawing:
    """If a database's `folder` is given, an image is saved as it passes, and so need not be made a second time."""

    selection: Selection
    inspector: Inspector
    limits: dict[str, Any]
    folder: Path | None

    def fill(self, ranks: Ranks, after_block: Callable[[], None]) -> None:
        """Fills in the `attempts` that are still UNDRAWN."""
        attempts = self.selection.attempts
        assert attempts is not None
        attempts[:, 0] = FIRST_FACE
        undrawn = (attempts == UNDRAWN).nonzero()
        if self.folder and len(undrawn):
            layout.mark_unfinished(self.folder)
        generator = self.inspector.faces.generator
        at_once = min(IMAGES_AT_ONCE, PIXELS_AT_ONCE // generator.config.resolution**2)
        with progress_bar("Drawing their images", len(undrawn), ranks.first) as bar:
            for block in in_batches(range(len(undrawn)), at_once * ranks.count):
                own = self._passing_attempts(undrawn[list(ranks.share(block))].tolist())
                attempts[undrawn[list(block)].unbind(1)] = ranks.join(own, generator.device)
                bar.update(len(block))
                after_block()

    def _passing_attempts(self, places: Sequence[Place]) -> Tensor:
        """For each place, the first attempt that has no fault."""
        passing = torch.full([len(places)], FIRST_FACE, dtype=torch.uint8)
        failing = torch.arange(len(places))
        for attempt in range(FIRST_FACE):
            if not len(failing):
                break
            faulty = self._try([places[index] for index in failing.tolist()], attempt)
            passing[failing[~faulty]] = attempt
            failing = failing[faulty]
        return passing

    def _try(self, places: Sequence[Place], attempt: int) -> Tensor:
        """Whether this attempt is faulty, for each place."""
        rows, images = zip(*places, strict=True)
        identities = self.selection.identities(rows)
        identities.attempts = torch.full([len(rows), max(images) + 1], attempt)
        w = self.inspector.faces.picked(identities, images)
        firsts = self.selection.embeddings[list(rows)]
        _, faults, pixels = self.inspector.inspect(w[:, None], self.limits, firsts, also=[to_uint8])
        faulty = faults.any(1)
        if self.folder:
            for index in (~faulty).nonzero()[:, 0].tolist():
                path = self.folder / "images" / layout.image_name(*places[index])
                save_png(pixels[index].permute(1, 2, 0).numpy(), path)
        return faulty
