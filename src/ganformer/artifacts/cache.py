"""Results that are dear to compute and safe to lose."""

import hashlib
from pathlib import Path

import platformdirs
from torch import Tensor

from ganformer.artifacts.tensor_files import load_tensors, save_tensors
from ganformer.errors import UserError
from ganformer.progress import report


def _path(key: tuple[object, ...]) -> Path:
    return platformdirs.user_cache_path("ganformer") / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:24]}.pt"


def read_cache(key: tuple[object, ...]) -> dict[str, Tensor] | None:
    try:
        return load_tensors(_path(key), "cache")["tensors"]
    except UserError:
        return None


def write_cache(key: tuple[object, ...], tensors: dict[str, Tensor]) -> None:
    try:
        save_tensors(_path(key), "cache", {"tensors": {name: tensor.cpu().clone() for name, tensor in tensors.items()}})
    except OSError as error:  # A cache is not worth stopping the job for.
        report(f"Not cached: {error}")
