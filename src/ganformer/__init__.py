"""Synthetic face databases with GANformer and StyleGAN2."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ganformer.inference.loading import load_generator

__all__ = ["load_generator"]
_HOMES = {"load_generator": "ganformer.inference.loading"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `ganformer --help` must not wait for it.
    if name not in _HOMES:
        raise AttributeError(f"module 'ganformer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
