"""The stamp that every stored file carries."""

from pathlib import Path
from typing import Any

from ganformer.errors import require

VERSIONS = {
    "checkpoint": 1,
    "run": 1,
    "prepared images": 1,
    "generated images": 1,
    "cache": 1,
    "projection": 1,
    "projections": 1,
    "latent space": 1,
    "prior sweep": 1,
    "attention analysis": 1,
    "segmentation": 1,
    "segmenter": 1,
}


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"ganformer {kind}", "version": VERSIONS[kind]}


def check_stamp(content: object, kind: str, path: Path) -> None:
    require(
        isinstance(content, dict) and content.get("format") == stamp(kind)["format"],
        f"{path} is not a ganformer {kind} file",
    )
    assert isinstance(content, dict)
    require(
        content.get("version") == VERSIONS[kind],
        f"{path} is version {content.get('version')}, and this release reads {VERSIONS[kind]}; upgrade ganformer",
    )
