"""Synthetic face databases with GANformer and StyleGAN2."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ganformer.inference.controller import load_controller
    from ganformer.inference.loading import load_generator
    from ganformer.predictors.base import Predictor
    from ganformer.predictors.roles import load_predictor
    from ganformer.predictors.weights import WeightsRecord

__all__ = ["Predictor", "WeightsRecord", "load_controller", "load_generator", "load_predictor"]
_HOMES = {
    "load_controller": "ganformer.inference.controller",
    "load_generator": "ganformer.inference.loading",
    "load_predictor": "ganformer.predictors.roles",
    "Predictor": "ganformer.predictors.base",
    "WeightsRecord": "ganformer.predictors.weights",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `ganformer --help` must not wait for it.
    if name not in _HOMES:
        raise AttributeError(f"module 'ganformer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
