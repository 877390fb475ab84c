"""Images that each have a class, for a conditional GAN."""

import hashlib
from pathlib import Path

import numpy as np

from ganformer.data.image_sets import FileImages
from ganformer.data.labelled_sets import FOLDER_COLUMN, folder_table, labels_for
from ganformer.data.memory import Photos
from ganformer.errors import UserError, require

MAX_CLASSES = 1000


class ClassImages(FileImages):
    """`column` is one of the label table's, `folder` for the images' folders, or `auto` if that leaves no doubt.

    Attributes:
        classes: Their names, in order; numbers by their value, so that StyleGAN's labels keep theirs.
        labels: Each image's place among them.
    """

    def __init__(self, photos: Photos, resolution: int, column: str, table: str | Path | None = None) -> None:
        super().__init__(photos, resolution)
        known = self._class_by_file(column.strip().casefold(), table)
        names = [known.get(file, "") for file in self.files.names]
        if missing := names.count(""):
            first = self.files.names[names.index("")]
            raise UserError(f"{missing:,} images have no class, such as {first}; label them, or take them out")
        numbered = all(map(str.isdecimal, names))
        self.classes = sorted(set(names), key=lambda name: (int(name) if numbered else 0, name))
        require(
            2 <= len(self.classes) <= MAX_CLASSES,
            f"a conditional GAN needs 2 to {MAX_CLASSES:,} classes, but {column} gives {len(self.classes):,}",
        )
        places = {name: place for place, name in enumerate(self.classes)}
        self.labels = np.array([places[name] for name in names], np.int64)

    def _class_by_file(self, column: str, table_path: str | Path | None) -> dict[str, str]:
        table = labels_for(self.files, table_path)
        if table is None or (column == FOLDER_COLUMN and column not in table.columns):
            require(
                column in ("auto", FOLDER_COLUMN) and not self.files.has_storage_folders,
                f"{self.files.origin} has no labels for {column}; give a table as `data.labels=`",
            )
            table = folder_table(self.files)
        if column == "auto":
            others = [name for name in table.columns if name != "file"]
            require(len(others) == 1, f"say which of {', '.join(others)} holds the classes, with `data.classes=`")
            column = others[0]
        return dict(zip(table.texts("file"), table.categories(column), strict=True))

    def labelling(self) -> str:
        """Changes whenever an image's class does."""
        return hashlib.sha256(self.labels.tobytes()).hexdigest()[:16]

    def fingerprint(self) -> str:
        return f"{super().fingerprint()}-{self.labelling()}"
