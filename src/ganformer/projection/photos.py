"""Photos to project: their labels, their order, and batches of them aligned."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ganformer.artifacts.background import read_ahead
from ganformer.artifacts.tables import column_name
from ganformer.data.collection import ImageCollection
from ganformer.data.labelled_sets import labels_for
from ganformer.errors import require
from ganformer.imaging.decoding import UnreadableImage, centre_square
from ganformer.imaging.pixels import from_arrays
from ganformer.predictors.aligner import Aligner

Labels = str | Path | Sequence[Mapping[str, object]] | Mapping[str, Mapping[str, object]]


class LabelledPhotos:
    """`labels` is a table, or a mapping for each photo, in order or by name. By default, the bundled labels.csv.

    Attributes:
        labels: For each photo. Identities keep their case; other labels lose it.
    """

    def __init__(self, files: ImageCollection, labels: Labels | None = None) -> None:
        self.files = files
        if labels is None or isinstance(labels, str | Path):
            self.labels = self._from_table(labels)
            return
        if not isinstance(labels, Mapping):
            require(len(labels) == len(files), f"there are {len(files)} photos, but labels for {len(labels)}")
            labels = dict(zip(files.names, labels, strict=True))
        unknown = sorted(labels.keys() - files.versions.keys())
        require(not unknown, f"there are labels for photos that are not here, such as {unknown[:1]}")
        self.labels = {name: dict(map(_as_in_a_table, own.items())) for name, own in labels.items()}

    def _from_table(self, path: str | Path | None) -> dict[str, dict[str, str]]:
        table = labels_for(self.files, path)
        if table is None:
            return {}
        names = [name for name in table.columns if name != "file"]
        columns = {name: table.texts(name) if name == "identity" else table.categories(name) for name in names}
        return {file: {name: columns[name][row] for name in names} for row, file in enumerate(table.texts("file"))}

    def neutral_photos(self) -> dict[str, str]:
        """For each photo, the same person's neutral photo to start from: one in the same pose if possible."""
        neutral = defaultdict(list)
        for name in self.files.names:
            labels = self.labels.get(name, {})
            if labels.get("identity") and labels.get("expression") == "neutral":
                neutral[labels["identity"]].append(name)
        require(neutral, "from_neutral needs labels with an identity column, and the expression `neutral`")
        starts = {}
        for name, labels in self.labels.items():
            candidates = neutral[labels.get("identity", "")]
            if labels.get("expression") != "neutral" and candidates:
                same_pose = [other for other in candidates if self.labels[other].get("pose") == labels.get("pose")]
                starts[name] = (same_pose or candidates)[0]
        return starts

    def batches(self, names: list[str], size: int, resolution: int, align: Aligner | None) -> Iterator[dict[str, Any]]:
        """Each has the `records` begun for its photos, and the `images` of those with no problem."""
        records: list[dict[str, Any]] = []
        images: list[np.ndarray] = []
        photos = read_ahead(partial(self._read, resolution=resolution, align=align), names, ahead=size)
        for place, (record, image) in enumerate(photos, start=1):
            records.append(record)
            if image is not None:
                images.append(image)
            if len(images) == size or place == len(names):
                yield {"records": records, "images": from_arrays(np.stack(images)) if images else None}
                records, images = [], []

    def _read(self, name: str, resolution: int, align: Aligner | None) -> tuple[dict[str, Any], np.ndarray | None]:
        record = {"file": name, "file_version": self.files.versions[name], "labels": self.labels.get(name, {})}
        try:
            if align is None:
                square = centre_square(self.files.read(name, resolution), resolution)
                return record | {"problem": "", "faces": None}, np.asarray(square)
            aligned = align(self.files.read(name))
        except UnreadableImage as error:
            return record | {"problem": str(error)}, None
        return record | {"problem": "", "faces": aligned.faces}, aligned.image


def _as_in_a_table(label: tuple[str, object]) -> tuple[str, str]:
    name = column_name(label[0])
    value = str(label[1]).strip()
    return name, value if name == "identity" else value.casefold()
