"""Which pictures among a set's files are not faces: masks, crops, sheets, and a run's own pictures."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

RUN_PICTURES = ("samples", "quality", "attention", "smile", "control", "control_matrix", "verify")
# For each kind of folder that a command writes, the paths in it that are faces. Other kinds hold none.
FACES = {
    "ganformer prepared images": r"images/.*",
    "ganformer database": r"images/.*",
    "ganformer packed database": r".*",
    "ganformer generated images": r"(?!(grid|interpolation|sweep|style_mixing|component_mixing)-[0-9a-f]{6}\.).*",
    "ganformer edits": r"(?!pasted/|.*/(strip\.png|sweep[0-9]+-)).*",
    "ganformer run": rf"(?!({'|'.join(RUN_PICTURES)}|wandb)/).*",  # It may be a folder that holds photos too.
}


def only_faces(names: Iterable[str], records: Mapping[PurePosixPath, Mapping[str, Any]]) -> list[str]:
    """`records` has, for each folder that a command wrote, that folder's record."""
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in names}
    folders = {str(folder).lower() for path in paths.values() for folder in path.parents}
    return [name for name, path in paths.items() if _is_face(path, records) and not _is_mask(path, folders)]


def _is_face(path: PurePosixPath, records: Mapping[PurePosixPath, Mapping[str, Any]]) -> bool:
    folder = next((folder for folder in path.parents if folder in records), None)
    if folder is None:
        return True
    kind = str(records[folder].get("format"))
    holds_masks = kind == "ganformer generated images" and "segmenter" in records[folder]
    if kind not in FACES or holds_masks or records[folder].get("overlay"):
        return False
    return bool(re.fullmatch(FACES[kind], path.relative_to(folder).as_posix()))


def _is_mask(path: PurePosixPath, folders: set[str]) -> bool:
    """In a folder called masks that stands beside one called images."""
    masks = (folder for folder in path.parents if folder.name.lower() == "masks")
    return any(str(folder.with_name("images")).lower() in folders for folder in masks)
