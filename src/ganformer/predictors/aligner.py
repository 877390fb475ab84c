"""Finds the face in a photo, and brings it to a template."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ganformer.artifacts.checkpoints import PACKAGED
from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform, ffhq_transform
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.pixels import from_arrays, to_arrays
from ganformer.predictors.detector import CONFIDENCE, YuNet
from ganformer.predictors.trained import TrainedPredictor

SEARCH_SIZES = (256, 1024)  # The longer side. The first suits a portrait, and the second a small face in a scene.
MARGIN = 32
UPRIGHT_SIZE = 48
# Log odds that a photo is the right way up, by the detector and the classifier together.
PLAINLY_UPRIGHT = 12  # Above this, no turn is tried.
LEAST_EVIDENCE = 3  # A turn needs this much,
CLEAR_LEAD = 3  # and this much more than the photo as it came.


@dataclass
class Framing:
    """Where a generator's faces lie.

    Attributes:
        template: The five landmarks [5, 2].
        slack: A square photo whose landmarks are this close to the template, on average, is framed already.
        ffhq: Crop by FFHQ's formula, of which the template is only the mean result, and reflect at the edges.
    """

    template: Tensor
    slack: float = 0.0
    ffhq: bool = False


@dataclass
class Aligned:
    """`transform` [2, 3] says where `image` lies in `photo`, which is the one given, stood upright."""

    image: np.ndarray
    faces: int
    photo: Image.Image
    transform: Tensor


@dataclass
class Sighting:
    """The faces in a photo that lies one way up.

    Attributes:
        faces: [faces, 7, 2] in the photo's pixels, largest first: two corners of a box, then the landmarks.
        evidence: The log odds that the largest is a face, and upright.
    """

    photo: Image.Image
    faces: Tensor
    evidence: float


class Aligner:
    def __init__(self, framing: Framing, resolution: int, weights: str | Path | None = None) -> None:
        self.framing = framing
        self.resolution = resolution
        self.detector = YuNet(weights)
        self.upright = TrainedPredictor(PACKAGED / "upright.ckpt").eval()

    @torch.no_grad()
    def __call__(self, photo: Image.Image, central: bool = False) -> Aligned:
        """The largest face or the most central one, as uint8 [H, W, 3], and how many there were."""
        sighting = self._stood_up(photo)
        photo = sighting.photo
        faces = sighting.faces
        if not len(faces):
            raise UnreadableImage("no face found")
        off_centre = (faces[:, :2].mean(1) - torch.tensor(photo.size) / 2).norm(dim=1)
        points = faces[off_centre.argmin() if central else 0]
        # A second look, at a crop of the size that the detector does best on, sharpens the landmarks.
        side = 1.8 * float((points[1] - points[0]).max())
        box = torch.cat([torch.eye(2) * side, (points[:2].mean(0) - side / 2)[:, None]], dim=1)
        score, closer = self.detector.portrait(_cut(photo, box, 128))
        same_face = score[0] > CONFIDENCE and (closer[0, :2].mean(0) - 0.5).abs().max() < 0.15
        landmarks = closer[0, 2:] * side + box[:, 2] if same_face else points[2:]

        transform = self._transform(photo, landmarks)
        face = _cut(photo, transform, self.resolution, "reflection" if self.framing.ffhq else "border")
        return Aligned(to_arrays(face)[0], len(faces), photo, transform)

    def _transform(self, photo: Image.Image, landmarks: Tensor) -> Tensor:
        framing = self.framing
        if framing.ffhq:
            return ffhq_transform(landmarks[None])[0]
        offset = (landmarks / photo.width - framing.template).norm(dim=1).mean()
        if photo.width == photo.height and offset < framing.slack:
            return torch.eye(2, 3) * photo.width
        return crop_transform(landmarks[None], framing.template)[0]

    def _stood_up(self, photo: Image.Image) -> Sighting:
        """YuNet is often sure of a face on its side or head, but its landmarks are then wrong."""
        given = self._look(photo)
        if given.evidence > PLAINLY_UPRIGHT:
            return given
        turned = (self._look(photo.rotate(angle, expand=True)) for angle in (90, 180, 270))
        best = max(turned, key=lambda sighting: sighting.evidence)
        return best if best.evidence > max(given.evidence + CLEAR_LEAD, LEAST_EVIDENCE) else given

    def _look(self, photo: Image.Image) -> Sighting:
        scores, faces = self._find(photo)
        if not len(faces):
            return Sighting(photo, faces, -math.inf)
        order = (faces[:, 1] - faces[:, 0]).prod(1).argsort(descending=True, stable=True)
        transform = crop_transform(faces[order[:1], 2:], TEMPLATES["fairface"])[0]
        if transform[1, 0].abs() > transform[0, 0]:  # It leans by more than 45 degrees.
            return Sighting(photo, faces[order], -math.inf)
        upright = self.upright(_cut(photo, transform, UPRIGHT_SIZE))[0, self.upright.outputs.index("upright")]
        return Sighting(photo, faces[order], float(scores[order[0]].logit(1e-4) + upright.logit(1e-6)))

    def _find(self, photo: Image.Image) -> tuple[Tensor, Tensor]:
        from torchvision.ops import nms  # Slow to import, and most commands align nothing.

        for size in SEARCH_SIZES:
            scale = size / max(photo.size)
            small = photo.resize(
                (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)), reducing_gap=2
            )
            padded = ImageOps.expand(small, MARGIN, "grey")
            scores, points = (part[0] for part in self.detector.candidates(from_arrays(np.asarray(padded)[None])))
            points, scores = points[scores > CONFIDENCE], scores[scores > CONFIDENCE]
            points = (points * torch.tensor(padded.size) - MARGIN) * torch.tensor(photo.size) / torch.tensor(small.size)
            if len(points) or max(photo.size) <= size:
                break
        kept = nms(points[:, :2].flatten(1), scores, 0.3)
        return scores[kept], points[kept]


def _cut(photo: Image.Image, transform: Tensor, size: int, padding: str = "border") -> Tensor:
    """The square that `transform` [2, 3] places in the photo's pixels, as [1, 3, size, size].

    Pillow first cuts out and shrinks the part that is needed, so a huge photo never becomes a tensor.
    """
    corners = torch.tensor([[0.0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) @ transform.T
    limits = torch.tensor(photo.size)
    low = (corners.amin(0) - 2).floor().clamp_min(0).minimum(limits - 1)
    high = (corners.amax(0) + 2).ceil().minimum(limits).maximum(low + 1)
    zoom = size / math.hypot(*transform[:, 0].tolist())
    width, height = ((high - low) * 2 * zoom).ceil().clamp(1, 8 * size).int().tolist()
    # Twice the final size, so that the turn's bilinear sampling does not blur it.
    part = photo.resize((width, height), Image.Resampling.LANCZOS, (*low.tolist(), *high.tolist()), reducing_gap=3)
    local = torch.cat([transform[:, :2], transform[:, 2:] - low[:, None]], dim=1) / (high - low)[:, None]
    return crop(from_arrays(np.asarray(part)[None]), local[None], size, fineness=2, padding=padding)
