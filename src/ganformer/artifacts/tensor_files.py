"""Files of tensors and plain values, which load without running any code."""

import hashlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ganformer.artifacts.atomic import atomic_file
from ganformer.artifacts.versions import check_stamp, stamp
from ganformer.errors import UserError, require


def save_tensors(path: Path, kind: str, content: Mapping[str, Any], *, durable: bool = True) -> None:
    with atomic_file(path, durable=durable) as file:
        try:
            torch.save({**content, **stamp(kind)}, file)
        except RuntimeError as error:  # torch hides a full disk behind its own error.
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def would_expand(path: Path) -> bool:
    """`torch.save` never compresses, and `torch.load` would expand anything."""
    with zipfile.ZipFile(path) as archive:
        return sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size


def load_tensors(path: Path, kind: str, *, mapped: bool = True) -> dict[str, Any]:
    """With `mapped`, a caller pays only for the tensors that it uses."""
    require(path.is_file(), f"there is no {kind} file at {path}")
    foreign = f"{path} is not a ganformer {kind} file, or is damaged"
    require(zipfile.is_zipfile(path), f"{path} is not a ganformer {kind} file, or is cut short")
    try:
        require(not would_expand(path), foreign)
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Neither pickle nor torch promises a particular error for damaged input.
        raise UserError(foreign) from error
    check_stamp(content, kind, path)
    return content


def with_prefix(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The part of a state dict that belongs to one submodule."""
    return {name.removeprefix(f"{prefix}."): value for name, value in state.items() if name.startswith(f"{prefix}.")}


def weights_hash(state: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(state.items()):
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().float().contiguous().numpy().data)
    return digest.hexdigest()[:16]


def shapes(state: Mapping[str, Tensor]) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in state.items()}


def load_weights(module: nn.Module, state: Mapping[str, Tensor], source: str | Path) -> None:
    """`load_state_dict`, with the first mismatch as a one-line error."""
    wanted, found = shapes(module.state_dict()), shapes(state)
    for name in wanted | found:
        require(
            wanted.get(name) == found.get(name),
            f"{source} does not fit these network settings: {name} has shape {found.get(name)}, not {wanted.get(name)}",
        )
    module.load_state_dict(state)
