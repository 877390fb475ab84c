"""Images with what a predictor should say about them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from ganformer.artifacts.tables import column_name
from ganformer.data.collection import ImageCollection
from ganformer.data.label_tables import LabelTable, Row, read_label_table
from ganformer.errors import require
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.parse_labels import LABEL_NAMES, MaskValues, read_mask
from ganformer.imaging.toy_attributes import PHOTOS_PER_IDENTITY, ToyFace
from ganformer.imaging.toy_faces import Rendering, render
from ganformer.latents.settings import COLOUR_COLUMNS

Kind = Literal["parser", "classifier", "regressor", "embedder"]
Sample = dict[str, np.ndarray]
LANDMARK_COLUMNS = [f"{part}_{axis}" for part in ("eye1", "eye2", "nose", "mouth1", "mouth2") for axis in "xy"]
HAIR_COLUMNS = list(COLOUR_COLUMNS)
TOY_COLUMNS = ["smile", "yaw", "pitch", "roll", "age", "light", "brightness", *HAIR_COLUMNS, *LANDMARK_COLUMNS]
MAX_HELD_OUT = 2000
FOLDER_COLUMN = "folder"


class LabelledSet(ABC):
    """An item has "images" and "targets"; an embedder's also has "partners", another picture of the same person.

    Attributes:
        outputs: The names of the labels, classes or numbers; none for an embedder.
        people: An embedder's targets are below this.
    """

    outputs: list[str]
    people: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Sample: ...

    @abstractmethod
    def numbers(self) -> np.ndarray:
        """A regressor's targets, or enough of them to give their scale."""


class ToyLabels(LabelledSet):
    def __init__(self, kind: Kind, columns: Sequence[str], resolution: int, seed: int, count: int) -> None:
        self.kind = kind
        self.resolution = resolution
        self.seed = seed
        self.count = count
        self.people = math.ceil(count / PHOTOS_PER_IDENTITY)
        chosen = [column_name(name) for name in columns]
        allowed = TOY_COLUMNS if kind == "regressor" else ["expression"] if kind == "classifier" else ["identity"]
        require(set(chosen) <= set(allowed), f"a {kind} of toy faces can learn only: {', '.join(allowed)}")
        named = {"parser": LABEL_NAMES, "classifier": ["neutral", "smiling"], "regressor": chosen or TOY_COLUMNS}
        self.outputs = named.get(kind, [])

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Sample:
        face = ToyFace.numbered(index, self.seed)
        drawn = render(face, self.resolution)
        if self.kind == "embedder":
            person, photo = divmod(index, PHOTOS_PER_IDENTITY)
            partner = ToyFace.numbered(person * PHOTOS_PER_IDENTITY + (photo + 1) % PHOTOS_PER_IDENTITY, self.seed)
            partners = render(partner, self.resolution).image
            return {"images": drawn.image, "targets": np.array(person), "partners": partners}
        if self.kind == "regressor":
            return {"images": drawn.image, "targets": self._values(face, drawn)}
        return {
            "images": drawn.image,
            "targets": drawn.mask if self.kind == "parser" else np.array(int(face.smile > 0.5)),
        }

    def numbers(self) -> np.ndarray:
        return np.stack([self[index]["targets"] for index in range(256)])

    def _values(self, face: ToyFace, drawn: Rendering) -> np.ndarray:
        landmarks = (drawn.landmarks.flatten() + 0.5) / self.resolution
        values = vars(face) | dict(zip(HAIR_COLUMNS + LANDMARK_COLUMNS, [*face.hair_colour, *landmarks], strict=True))
        return np.array([values[name] for name in self.outputs], np.float32)


class FileLabels(LabelledSet):
    """`targets` has, for each image name, its mask's name, its class or identity number, or its numbers."""

    def __init__(
        self, files: ImageCollection, kind: Kind, outputs: list[str], targets: dict, resolution: int, values: MaskValues
    ) -> None:
        self.files = files
        self.kind = kind
        self.outputs = outputs
        self.targets = targets
        self.names = list(targets)
        self.resolution = resolution
        self.mask_values = values
        people = defaultdict(list)
        if kind == "embedder":
            for name in self.names:
                people[targets[name]].append(name)
        self.people = max(people, default=-1) + 1
        self.partners = {name: own[(at + 1) % len(own)] for own in people.values() for at, name in enumerate(own)}

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Sample:
        name = self.names[index]
        sample = {"images": self.files.read_square(name, self.resolution)}
        target = self.targets[name]
        if self.kind == "embedder":
            sample["partners"] = self.files.read_square(self.partners[name], self.resolution)
        if self.kind != "parser":
            return sample | {"targets": np.array(target, np.float32 if self.kind == "regressor" else np.int64)}
        try:
            return sample | {
                "targets": read_mask(self.files.read(target, raw=True), self.resolution, self.mask_values, target)
            }
        except UnreadableImage as error:
            raise UnreadableImage(f"{target}: {error}") from error

    def numbers(self) -> np.ndarray:
        return np.array(list(self.targets.values()), np.float32)


def labels_for(files: ImageCollection, table: str | Path | None) -> LabelTable | None:
    """The given table, or else the labels.csv that lies with the images."""
    if table is not None:
        return read_label_table(Path(table).expanduser()).for_images(files.names)
    bundled = files.bundled_table()
    return None if bundled is None else bundled.for_images(files.names)


def split_files(
    path: str,
    kind: Kind,
    table_path: str | None,
    columns: Sequence[str],
    resolution: int,
    values: MaskValues,
    share: float,
) -> tuple[LabelledSet, LabelledSet]:
    """Training and held-out sets. Where identities are known, none is in both."""
    files = ImageCollection(path, everything=kind == "parser")
    people: dict[str, str] = {}
    outputs, targets = (LABEL_NAMES, _mask_pairs(files)) if kind == "parser" else ([], {})
    if kind != "parser":
        table = labels_for(files, table_path) or _folder_labels(files, kind)
        if kind == "embedder" and not columns and table.columns == ["file", FOLDER_COLUMN]:
            columns = [FOLDER_COLUMN]
        outputs, targets = _table_targets(table, kind, columns)
        if "identity" in table.columns or kind == "embedder":
            people = dict(
                zip(
                    table.texts("file"),
                    table.texts(columns[0] if kind == "embedder" and columns else "identity"),
                    strict=True,
                )
            )
    groups = sorted({people.get(name) or name for name in targets})
    least = 2 if kind == "embedder" else 1
    require(
        len(groups) >= 2 * least, f"{path} has too few labelled {'identities' if people else 'images'} to hold any out"
    )
    count = min(
        max(round(share * len(groups)), least),
        len(groups) - least,
        max(MAX_HELD_OUT * len(groups) // len(targets), least),
    )
    held = {groups[index] for index in np.random.default_rng(0).permutation(len(groups))[:count]}
    training, held_out = (
        {name: target for name, target in targets.items() if ((people.get(name) or name) in held) == side}
        for side in (False, True)
    )
    return FileLabels(files, kind, outputs, training, resolution, values), FileLabels(
        files, kind, outputs, held_out, resolution, values
    )


def _mask_pairs(files: ImageCollection) -> dict:
    """Pairs images/NAME.jpg with masks/NAME.png."""

    def key(name: str) -> tuple[str, ...]:
        return tuple(
            part for part in PurePosixPath(name.lower()).with_suffix("").parts if part not in ("images", "masks")
        )

    masks = {key(name): name for name in files.names if "masks" in PurePosixPath(name.lower()).parts}
    pairs = {name: masks[key(name)] for name in files.names if masks.get(key(name), name) != name}
    require(pairs, f"{files.path} has no pairs of images/NAME and masks/NAME.png")
    return pairs


def _folder_labels(files: ImageCollection, kind: Kind) -> LabelTable:
    """With no table, an image's folder is its class or identity."""
    require(kind != "regressor", f"{files.path} has no labels.csv; give a table as labels")
    require(
        not files.has_storage_folders,
        f"{files.path} has no labels, and its subfolders are only for storage; give a table as `data.labels=`",
    )
    return folder_table(files)


def folder_table(files: ImageCollection) -> LabelTable:
    rows = [Row(0, {"file": name, FOLDER_COLUMN: PurePosixPath(name).parent.name}) for name in files.names]
    return LabelTable(files.origin, ["file", FOLDER_COLUMN], rows)


def _table_targets(table: LabelTable, kind: Kind, columns: Sequence[str]) -> tuple[list[str], dict]:
    """Rows with no label are left out."""
    others = [name for name in table.columns if name not in ("file", "identity")]
    columns = [column_name(name) for name in columns]
    if not columns and kind == "embedder":
        columns = ["identity"]
    elif not columns and len(others) == 1:
        columns = others
    require(columns, f"say which of {table.source}'s columns to learn ({', '.join(others)}) with `data.columns=`")
    if kind == "regressor":
        rows = zip(table.texts("file"), zip(*map(table.numbers, columns), strict=True), strict=True)
        return list(columns), {name: values for name, values in rows if not any(map(math.isnan, values))}
    require(len(columns) == 1, f"a {kind} learns one column, not {len(columns)}")
    labels = table.texts(columns[0]) if kind == "embedder" else table.categories(columns[0])
    numbers = {label: number for number, label in enumerate(sorted(set(labels) - {""}))}
    require(len(numbers) >= 2, f"{columns[0]} in {table.source} needs at least two different values")
    targets = {name: numbers[label] for name, label in zip(table.texts("file"), labels, strict=True) if label}
    return [] if kind == "embedder" else list(numbers), targets
