"""Projection as a Lightning prediction loop, so that several devices can share the photos."""

from typing import Any

from pytorch_lightning import LightningModule

from ganformer.errors import require
from ganformer.projection.framing import Alignment
from ganformer.projection.job import ProjectionJob, ProjectionOptions
from ganformer.projection.photos import LabelledPhotos
from ganformer.projection.projector import Method
from ganformer.sampling.devices import FEATURE_DTYPES
from ganformer.sampling.loading import load_generator
from ganformer.sampling.ranks import ALL_RANKS


class Projection(LightningModule):
    """Projects photos into a generator.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write. A rerun skips the photos that are done.
        method: How a latent is searched for.
        align: `auto` brings each face to where the generator's own faces lie; for toy faces, that is the whole
            picture. `none` takes the central square.
        identity: A recogniser, for the identity loss and each result's similarity to its photo. By default toy for toy
            faces, edgeface for a generator in FairFace's framing, and otherwise none.
        lpips_weights: A folder with VGG16's weights, instead of a download.
        detector_weights: A folder with YuNet's weights, instead of a download.
        seed: Decides the noise of the search, where the method has any.
    """

    job: ProjectionJob

    def __init__(
        self,
        ckpt_path: str | None = None,
        out: str | None = None,
        method: Method = Method(),  # noqa: B008 - never changed; the CLI reads the defaults here
        align: Alignment = "auto",
        identity: str | None = None,
        lpips_weights: str | None = None,
        detector_weights: str | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        require(ckpt_path and out, "give `ckpt_path=`, the generator, and `out=`, the folder to write")
        self.generator = load_generator(str(ckpt_path))
        self.out = out
        self.method = method
        self.options = ProjectionOptions(align, identity, None, lpips_weights, detector_weights, seed)

    def start(self, photos: LabelledPhotos, batch_size: int | None) -> ProjectionJob:
        self.options.batch_size = batch_size
        self.job = ProjectionJob(self.generator, photos, self.method, self.options, self.out, ALL_RANKS)
        return self.job

    def predict_step(self, batch: dict[str, Any]) -> None:
        precision = self.trainer.precision
        require(precision in FEATURE_DTYPES, f"precision must be 32-true or bf16-mixed, not {precision}")
        self.job.solve(batch, FEATURE_DTYPES[precision])
