"""`ganformer.align`. A generator's framing is read off its own faces, so that it is known for imports too."""

from pathlib import Path
from typing import Literal

import torch
from PIL import Image

from ganformer.data.memory import Photos, open_photos
from ganformer.errors import UserError, require
from ganformer.imaging.alignment import TEMPLATES, Template
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.pixels import resize
from ganformer.networks.generator import Generator
from ganformer.predictors.aligner import Aligner, Framing
from ganformer.predictors.detector import PORTRAIT_SIZE, YuNet
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.rendering import mapped_sample

SAMPLES = 64
Alignment = Literal["auto", "ffhq", "arcface", "fairface", "none"]


@torch.no_grad()
def generator_framing(generator: Generator, weights: str | Path | None = None) -> Framing:
    batches = generator.truncate(mapped_sample(generator, SAMPLES), 0.7).split(default_batch_size(generator))
    faces = torch.cat([resize(generator.synthesize(w).clamp(-1, 1), PORTRAIT_SIZE).cpu() for w in batches])
    scores, points = YuNet(weights).portrait(faces)
    landmarks = points[scores > 0.5, 2:]
    require(
        len(landmarks) >= SAMPLES // 4,
        "this generator's samples show no clear faces, so its framing is unknown; "
        "set `align=` to ffhq, arcface, fairface or none",
    )
    # A turned head has its eyes closer together, so the half with the widest eyes stands for a frontal face.
    eye_gaps = landmarks[:, 1, 0] - landmarks[:, 0, 0]
    template = landmarks[eye_gaps >= eye_gaps.median()].median(0).values
    return Framing(template, slack=float((landmarks - template).norm(dim=2).mean(1).quantile(0.75)))


def aligner_for(like: Generator | str, resolution: int, weights: str | Path | None = None) -> Aligner:
    if isinstance(like, Generator):
        if like.framing is None:
            return Aligner(generator_framing(like, weights), resolution, weights)
        like = like.framing
    require(like in TEMPLATES, f"there is no template {like!r}; the templates are {', '.join(TEMPLATES)}")
    return Aligner(Framing(TEMPLATES[like], ffhq=like == "ffhq"), resolution, weights)


def photo_aligner(generator: Generator, align: str, weights: str | Path | None = None) -> Aligner | None:
    """For photos that are to be projected, by an `Alignment`."""
    if align == "none":
        return None
    return aligner_for(generator if align == "auto" else align, generator.config.resolution, weights)


def align(
    photos: Photos,
    like: Generator | Template = "ffhq",
    resolution: int | None = None,
    detector_weights: str | Path | None = None,
) -> list[Image.Image]:
    """The largest face of each photo, turned, zoomed and shifted to a standard place.

    Args:
        photos: As for `project`.
        like: A template's name, or a generator, whose own framing is then used.
        resolution: The size of the results; by default the generator's, or else 256.
        detector_weights: A folder with YuNet's weights, instead of a download.
    """
    files = open_photos(photos)
    usual = like.config.resolution if isinstance(like, Generator) else 256
    aligner = aligner_for(like, resolution or usual, detector_weights)
    aligned = []
    for name in files.names:
        try:
            aligned.append(Image.fromarray(aligner(files.read(name)).image))
        except UnreadableImage as error:
            raise UserError(f"cannot align photo {name}: {error}") from error
    return aligned
