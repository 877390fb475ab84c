"""Published face recognisers."""

import warnings
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganformer.artifacts.tensor_files import with_prefix
from ganformer.artifacts.unpickle import read_torch_file
from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.imaging.pixels import resize, to_arrays
from ganformer.predictors.base import Predictor
from ganformer.predictors.detector import YuNet
from ganformer.predictors.trained import TrainedPredictor
from ganformer.predictors.weights import WeightsRecord, extra_module


class AligningRecogniser(Predictor):
    """A network that takes faces on a template, in [-1, 1]."""

    network: nn.Module
    low_precision = True
    framing: str = "arcface"
    framed_size = 112
    fixed_transform: Tensor | None = None

    def __init__(self) -> None:
        super().__init__()
        self.detector = YuNet()

    def fix_framing(self, batches: list[Tensor]) -> None:
        self.fixed_transform = torch.cat([self._transforms(images) for images in batches]).median(0).values

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 would misplace pixels.
            if self.fixed_transform is None:
                faces = crop(images, self._transforms(images), self.framed_size)
            else:
                faces = crop(images, self.fixed_transform.expand(len(images), -1, -1), self.framed_size)
        return self.read_framed(faces)

    def read_framed(self, faces: Tensor) -> Tensor:
        with faces.device:  # EdgeNeXt would make its position code on the host, which no CUDA graph can hold.
            return F.normalize(self.network(faces.contiguous(memory_format=torch.channels_last)).float())

    def _transforms(self, images: Tensor) -> Tensor:
        return crop_transform(self.detector.portrait(images)[1][:, 2:], TEMPLATES[self.framing])


class AlignedFor(AligningRecogniser):
    """A trained recogniser, given each face on the template that it learned from."""

    def __init__(self, trained: TrainedPredictor) -> None:
        super().__init__()
        assert trained.framing is not None
        self.network = trained.network
        self.record = trained.record
        self.framing = trained.framing
        self.framed_size = trained.framed_size


class ArcFace(AligningRecogniser):
    record = WeightsRecord(
        "arcface",
        "gaunernst/vit_tiny_patch8_112.arcface_ms1mv3",
        "model.safetensors",
        "RGB in [-1, 1], aligned by YuNet to the ArcFace template at 112 px",
        "none stated; trained on MS1MV3, so treat it as non-commercial",
    )

    def __init__(self, weights: str | Path | None = None) -> None:
        import timm

        super().__init__()
        folder = self.record.local_folder(weights)
        with self.record.loading():
            self.network = timm.create_model(
                f"local-dir:{folder}" if folder else f"hf-hub:{self.record.source}", pretrained=True
            )


class EdgeFace(AligningRecogniser):
    """EdgeFace-XS, or XXS if that is the file named. Its linear layers are published as 8-bit integers."""

    record = WeightsRecord(
        "edgeface",
        "https://gitlab.idiap.ch/bob/bob.paper.tbiom2023_edgeface/-/raw/master/checkpoints",
        "edgeface_xs_q.pt",
        "RGB in [-1, 1], aligned by YuNet to the ArcFace template at 112 px",
        "BSD-3-Clause; trained on WebFace260M, so treat it as non-commercial",
    )

    def __init__(self, weights: str | Path | None = None) -> None:
        import timm

        super().__init__()
        path = self.record.downloaded_file(weights)
        with self.record.loading(), warnings.catch_warnings(action="ignore"):  # Quantised tensors are deprecated.
            state = _dequantised(with_prefix(read_torch_file(path), "model"))
            model = "edgenext_xx_small" if len(state["stem.0.weight"]) == 24 else "edgenext_x_small"
            self.network = timm.create_model(model, num_classes=len(state["head.fc.weight"]))
            self.network.load_state_dict(state)


def _dequantised(stored: dict[str, Any]) -> dict[str, Tensor]:
    state = {}
    for name, value in stored.items():
        layer = name.removesuffix("._packed_params._packed_params")
        if layer != name:
            state[f"{layer}.weight"] = value[0].dequantize()
            state[f"{layer}.bias"] = value[1]
        elif not name.endswith((".scale", ".zero_point", ".dtype")):
            state[name] = value
    return state


class Dlib(Predictor):
    """It has no gradients, so it can judge but not steer."""

    record = WeightsRecord(
        "dlib",
        "the face-recognition-models package",
        "dlib_face_recognition_resnet_model_v1.dat",
        "8-bit RGB, aligned by dlib's five landmarks inside YuNet's box",
        "CC0-1.0",
    )
    framing = "ffhq"  # Loose enough for it to make its own crop.
    framed_size = 192

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        self.dlib = extra_module("dlib", "dlib")
        with self.record.loading():
            packaged = "face_recognition_models"
            folder = self.record.local_folder(weights) or distribution(packaged).locate_file(f"{packaged}/models")
            self.recogniser = self.dlib.face_recognition_model_v1(f"{folder}/{self.record.filename}")
            self.landmarks = self.dlib.shape_predictor(f"{folder}/shape_predictor_5_face_landmarks.dat")
        self.detector = YuNet()

    def forward(self, images: Tensor) -> Tensor:
        corners = self.detector.portrait(images)[1][:, :2] * self.framed_size
        # dlib's landmark model expects the square boxes of its own detector, which leave the forehead out.
        centre = corners.mean(1)
        (width, height) = (corners[:, 1] - corners[:, 0]).T
        centre[:, 1] += 0.1 * height
        half = ((width + height) / 4.4)[:, None]
        boxes = torch.cat([centre - half, centre + half], dim=1).round().int().tolist()
        chips = [
            self.dlib.get_face_chip(image, self.landmarks(image, self.dlib.rectangle(*box)))
            for image, box in zip(to_arrays(resize(images, self.framed_size)), boxes, strict=True)
        ]
        return F.normalize(torch.tensor(np.array(self.recogniser.compute_face_descriptor(chips))).to(images))
