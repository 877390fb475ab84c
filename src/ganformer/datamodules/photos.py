"""Photos to project, aligned and with their labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image
from pytorch_lightning import LightningDataModule

from ganformer.errors import require, require_positive
from ganformer.imaging.collection import ImageCollection
from ganformer.imaging.decoding import UnreadableImage, centre_square
from ganformer.imaging.labelled_sets import labels_for
from ganformer.imaging.pixels import from_arrays
from ganformer.predictors.aligner import Aligned


class PhotoData(LightningDataModule):
    """A folder or zip of photos.

    Args:
        path: The folder, zip or single photo.
        labels: A table with a file column, such as file, identity, expression, pose, illumination, session.
            By default, the labels.csv among the photos if there is one.
        batch_size: Photos at once on each device; by default as many as suit the generator's size.
    """

    def __init__(self, path: str | None = None, labels: str | None = None, batch_size: int | None = None) -> None:
        super().__init__()
        require(path, "give the folder or zip of photos to project")
        require_positive(batch_size=batch_size)
        self.files, self.table_path, self.batch_size = ImageCollection(str(path)), labels, batch_size

    def predict_dataloader(self) -> Iterator[dict[str, Any]]:
        """This rank's unfinished photos. A photo that starts from another follows it, on the same rank."""
        assert self.trainer is not None
        module: Any = self.trainer.lightning_module
        anchors = self._anchors() if module.method.from_neutral else {}
        leaders = [name for name in self.files.names if name not in anchors]
        own = set(leaders[self.trainer.global_rank :: self.trainer.world_size])
        passes = [[name for name in leaders if name in own], [name for name in anchors if anchors[name] in own]]
        passes = [
            [name for name in names if not module.has_finished(name, self.files.versions[name])] for names in passes
        ]
        self.pending = sum(map(len, passes))
        size, resolution = self.batch_size or module.default_batch_size, module.generator.config.resolution
        batches = (batch for names in passes for batch in self._batches(names, size, resolution, module.aligner))
        return (batch | {"anchors": [anchors.get(record["file"]) for record in batch["records"]]} for batch in batches)

    def transfer_batch_to_device(self, batch: dict[str, Any], device: Any, dataloader_idx: int) -> dict[str, Any]:
        return batch if batch["images"] is None else batch | {"images": batch["images"].to(device)}

    @cached_property
    def labels(self) -> dict[str, dict[str, str]]:
        """For each photo. Identities keep their case; other labels lose it."""
        table = labels_for(self.files, self.table_path)
        if table is None:
            return {}
        columns = {
            name: table.texts(name) if name == "identity" else table.categories(name)
            for name in table.columns
            if name != "file"
        }
        return {
            file: {name: values[row] for name, values in columns.items()}
            for row, file in enumerate(table.texts("file"))
        }

    def _anchors(self) -> dict[str, str]:
        """For each photo, the same person's neutral photo to start from: one in the same pose if possible."""
        neutral = defaultdict(list)
        for name in self.files.names:
            labels = self.labels.get(name, {})
            if labels.get("identity") and labels.get("expression") == "neutral":
                neutral[labels["identity"]].append(name)
        require(neutral, "from_neutral needs labels with an identity column, and the expression `neutral`")
        return {
            name: min(
                neutral[labels["identity"]], key=lambda other: self.labels[other].get("pose") != labels.get("pose")
            )
            for name, labels in self.labels.items()
            if labels["expression"] != "neutral" and neutral[labels["identity"]]
        }

    def _batches(
        self, names: list[str], size: int, resolution: int, align: Callable[[Image.Image], Aligned] | None
    ) -> Iterator[dict[str, Any]]:
        """Each has the `records` begun for its photos, and the `images` of those with no problem."""
        records: list[dict[str, Any]] = []
        images: list[np.ndarray] = []
        for place, name in enumerate(names, start=1):
            record: dict[str, Any] = {
                "file": name,
                "file_version": self.files.versions[name],
                "labels": self.labels.get(name, {}),
                "problem": "",
            }
            try:
                photo = self.files.read(name, None if align else resolution)
                aligned = align(photo) if align else None
                images.append(aligned.image if aligned else np.asarray(centre_square(photo, resolution)))
                record["faces"] = aligned.faces if aligned else None
            except UnreadableImage as error:
                record["problem"] = str(error)
            records.append(record)
            if len(images) == size or place == len(names):
                yield {"records": records, "images": from_arrays(np.stack(images)) if images else None}
                records, images = [], []
