"""Synthetic face databases with GANformer and StyleGAN2."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ganformer.artifacts.checkpoints import run_checkpoints as run_checkpoints
    from ganformer.auditing.job import AuditOptions as AuditOptions
    from ganformer.auditing.job import audit as audit
    from ganformer.control.controller import load_controller as load_controller
    from ganformer.databases.options import DatabaseOptions as DatabaseOptions
    from ganformer.databases.synthesis import synthesize as synthesize
    from ganformer.directions.fitting import DirectionOptions as DirectionOptions
    from ganformer.directions.fitting import fit_direction as fit_direction
    from ganformer.editing.editor import Changes as Changes
    from ganformer.editing.editor import Editor as Editor
    from ganformer.imaging.pixels import to_pil as to_pil
    from ganformer.packing.job import PackOptions as PackOptions
    from ganformer.packing.job import pack as pack
    from ganformer.predictors.base import Predictor as Predictor
    from ganformer.predictors.roles import load_predictor as load_predictor
    from ganformer.predictors.weights import WeightsRecord as WeightsRecord
    from ganformer.progress import watch_progress as watch_progress
    from ganformer.projection.framing import align as align
    from ganformer.projection.job import ProjectionOptions as ProjectionOptions
    from ganformer.projection.job import project as project
    from ganformer.projection.projector import Method as Method
    from ganformer.projection.results import load_projections as load_projections
    from ganformer.sampling.loading import load_generator as load_generator
    from ganformer.scoring.scores import QualityOptions as QualityOptions
    from ganformer.scoring.scores import quality as quality
    from ganformer.segmentation.segment import SegmenterOptions as SegmenterOptions
    from ganformer.segmentation.segment import fit_segmenter as fit_segmenter
    from ganformer.verification.verifying import VerifyOptions as VerifyOptions
    from ganformer.verification.verifying import verify as verify

_HOMES = {
    "AuditOptions": "ganformer.auditing.job",
    "Changes": "ganformer.editing.editor",
    "DatabaseOptions": "ganformer.databases.options",
    "DirectionOptions": "ganformer.directions.fitting",
    "Editor": "ganformer.editing.editor",
    "Method": "ganformer.projection.projector",
    "PackOptions": "ganformer.packing.job",
    "Predictor": "ganformer.predictors.base",
    "ProjectionOptions": "ganformer.projection.job",
    "QualityOptions": "ganformer.scoring.scores",
    "SegmenterOptions": "ganformer.segmentation.segment",
    "VerifyOptions": "ganformer.verification.verifying",
    "WeightsRecord": "ganformer.predictors.weights",
    "align": "ganformer.projection.framing",
    "audit": "ganformer.auditing.job",
    "fit_direction": "ganformer.directions.fitting",
    "fit_segmenter": "ganformer.segmentation.segment",
    "load_controller": "ganformer.control.controller",
    "load_generator": "ganformer.sampling.loading",
    "load_predictor": "ganformer.predictors.roles",
    "load_projections": "ganformer.projection.results",
    "pack": "ganformer.packing.job",
    "project": "ganformer.projection.job",
    "quality": "ganformer.scoring.scores",
    "run_checkpoints": "ganformer.artifacts.checkpoints",
    "synthesize": "ganformer.databases.synthesis",
    "to_pil": "ganformer.imaging.pixels",
    "verify": "ganformer.verification.verifying",
    "watch_progress": "ganformer.progress",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `ganformer --help` must not wait for it.
    if name not in _HOMES:
        raise AttributeError(f"module 'ganformer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
