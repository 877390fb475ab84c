"""Published face recognisers."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.imaging.pixels import resize, to_arrays
from ganformer.predictors.base import Predictor
from ganformer.predictors.detector import YuNet
from ganformer.predictors.weights import WeightsRecord, extra_module


class ArcFace(Predictor):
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
        self.detector = YuNet()

    def forward(self, images: Tensor) -> Tensor:
        transform = crop_transform(self.detector.portrait(images)[1][:, 2:], TEMPLATES["arcface"])
        return F.normalize(self.network(crop(images, transform, 112)))


class Dlib(Predictor):
    """It has no gradients, so it can judge but not steer."""

    record = WeightsRecord(
        "dlib",
        "the face-recognition-models package",
        "dlib_face_recognition_resnet_model_v1.dat",
        "8-bit RGB, aligned by dlib's five landmarks inside YuNet's box",
        "CC0-1.0",
    )
    size = 192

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
        corners = self.detector.portrait(images)[1][:, :2] * self.size
        # dlib's landmark model expects the square boxes of its own detector, which leave the forehead out.
        centre, (width, height) = corners.mean(1), (corners[:, 1] - corners[:, 0]).T
        centre[:, 1] += 0.1 * height
        half = ((width + height) / 4.4)[:, None]
        boxes = torch.cat([centre - half, centre + half], dim=1).round().int().tolist()
        chips = [
            self.dlib.get_face_chip(image, self.landmarks(image, self.dlib.rectangle(*box)))
            for image, box in zip(to_arrays(resize(images, self.size)), boxes, strict=True)
        ]
        return F.normalize(torch.tensor(np.array(self.recogniser.compute_face_descriptor(chips))).to(images))
