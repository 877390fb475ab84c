"""A folder of projections: one record for each photo, written as it finishes."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ganformer.artifacts.folders import RECORD, read_record
from ganformer.artifacts.tensor_files import load_tensors, save_tensors
from ganformer.errors import require


class ProjectionStore:
    """A record has the photo's `file` name, its `labels`, a `problem` (empty if none), and otherwise its results."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    def path(self, name: str) -> Path:
        return self.folder / "records" / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}.pt"

    def read(self, name: str) -> dict[str, Any] | None:
        return load_tensors(self.path(name), "projection", mapped=False) if self.path(name).exists() else None

    def write(self, record: dict[str, Any]) -> None:
        save_tensors(self.path(record["file"]), "projection", record, durable=False)

    def projected(self, generator_hash: str) -> Iterator[dict[str, Any]]:
        """The records with a latent. A latent means nothing to another generator, so that is refused."""
        require((self.folder / RECORD).exists(), f"{self.folder} is not a folder of projections")
        made_with = read_record(self.folder, "projections")["generator"]
        require(made_with == generator_hash, f"{self.folder} was projected into another generator")
        records = (load_tensors(path, "projection", mapped=False) for path in sorted(self.folder.glob("records/*.pt")))
        return (record for record in records if not record["problem"])
