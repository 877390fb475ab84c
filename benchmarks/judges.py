"""Judges of faces in FairFace's framing, from networks that took no part in making `faces` or its predictors.

Each is a linear model that is fitted when it is loaded, and prints its own held-out error. With this folder on
PYTHONPATH, `judges.LondonSmile:PATH/london.zip` is a predictor's name. They need `pip install ".[dlib]"`.
"""

from importlib.metadata import distribution

import dlib
import numpy as np
import torch
from age_groups import middle_of
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_val_predict
from torch import Tensor

import ganformer
from ganformer.data.collection import ImageCollection
from ganformer.data.image_sets import FileImages
from ganformer.data.labelled_sets import labels_for
from ganformer.imaging.pixels import from_arrays, resize, to_arrays, to_uint8
from ganformer.predictors.extractors import load_extractor
from ganformer.scoring.real_images import RealImages

SIZE, ENLARGED, MARGIN = 64, 150, 40
BOX = dlib.rectangle(MARGIN + 15, MARGIN + 20, MARGIN + 135, MARGIN + 140)
MOUTH = slice(48, 68)
FIRST_JUDGED_PERSON = 39  # London's earlier people are left for fitting directions.


class Judge(ganformer.Predictor):
    """`features` of the pictures at 64 px go into a scikit-learn `model`."""

    def features(self, images: Tensor) -> np.ndarray:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return torch.tensor(self.model.predict(self.features(images))).float()[:, None]

    def fit_numbers(self, features: np.ndarray, values: np.ndarray) -> None:
        self.model = RidgeCV(np.logspace(-4, 4, 9))
        error = np.abs(cross_val_predict(self.model, features, values) - values).mean()
        print(f"The judge of {self.outputs[0]} is off by {error:.1f} on real photos")
        self.model.fit(features, values)


class Landmarks(Judge):
    record = ganformer.WeightsRecord("dlib-68", "face-recognition-models", "", "a fixed box", "non-commercial")

    def __init__(self) -> None:
        super().__init__()
        file = "face_recognition_models/models/shape_predictor_68_face_landmarks.dat"
        self.finder = dlib.shape_predictor(str(distribution("face_recognition_models").locate_file(file)))

    def examples(self, fairface: str, scale: ganformer.Predictor) -> tuple[np.ndarray, np.ndarray]:
        """The features of 1,000 real photos, and the first value that `scale` reads on them."""

        def both(images: Tensor) -> Tensor:
            return torch.cat([scale(images)[:, :1], torch.tensor(self.features(images)).float()], dim=1)

        rows = RealImages(FileImages(fairface, 112), torch.device("cpu")).read(both, "Real photos", 1000)[1].numpy()
        return rows[:, 1:], rows[:, 0]

    def points(self, images: Tensor) -> np.ndarray:
        """[B, 68, 2]."""
        enlarged = to_arrays(resize(resize(images, SIZE), ENLARGED))
        padded = np.pad(enlarged, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), "edge")
        return np.array([[(point.x, point.y) for point in self.finder(one, BOX).parts()] for one in padded], float)


class Yaw(Landmarks):
    """Its degrees are those of 3DDFA_V2."""

    outputs = ("yaw",)

    def __init__(self, fairface: str) -> None:
        super().__init__()
        self.fit_numbers(*self.examples(fairface, ganformer.load_predictor("pose", "3ddfa")))

    def features(self, images: Tensor) -> np.ndarray:
        points = self.points(images)
        return (points - points.mean(1, keepdims=True)).reshape(len(images), -1)


class Mouth(Landmarks):
    outputs = ("smile",)

    def fit_smiles(self, features: np.ndarray, smiling: np.ndarray) -> None:
        self.model = LogisticRegression(alpha=50, max_iter=1000)
        right = (cross_val_predict(self.model, features, smiling) == smiling).mean()
        print(f"The judge {type(self).__name__} is right on {right:.0%} of real photos")
        self.model.fit(features, smiling)

    def features(self, images: Tensor) -> np.ndarray:
        mouth = self.points(images)[:, MOUTH]
        return (mouth - mouth.mean(1, keepdims=True)).reshape(len(images), -1)

    def forward(self, images: Tensor) -> Tensor:
        return torch.tensor(self.model.predict_proba(self.features(images))).float()[:, 1:]


class Smile(Mouth):
    """It draws the line where the packaged predictor does on real photos."""

    def __init__(self, fairface: str) -> None:
        super().__init__()
        features, values = self.examples(fairface, ganformer.load_predictor("smile", "faces"))
        self.fit_smiles(features, values > 0.5)


class LondonSmile(Mouth):
    """From the labels of the London Set's last 38 people, in all but profile. Many of their smiles are slight."""

    def __init__(self, london: str) -> None:
        super().__init__()
        files = ImageCollection(london)
        people = sorted({name.partition("/")[0] for name in files.names})[FIRST_JUDGED_PERSON:]
        names = [name for name in files.names if name.partition("/")[0] in people and "profile" not in name]
        faces = from_arrays(np.stack(ganformer.align(list(map(files.read, names)), "fairface", SIZE)))
        self.fit_smiles(self.features(faces), np.array(["smiling" in name for name in names]))


class Age(Judge):
    """From FairFace's age groups, on DINOv2's features of 2,000 photos."""

    record = ganformer.WeightsRecord("dinov2-age", "timm/vit_small_patch14_dinov2.lvd142m", "", "112 px", "Apache-2.0")
    outputs = ("age",)

    def __init__(self, fairface: str) -> None:
        super().__init__()
        self.extractor = load_extractor("vit_small_patch14_dinov2.lvd142m@112")
        images = FileImages(fairface, SIZE)
        photos = RealImages(images, torch.device("cpu"))
        read, features = photos.read(lambda faces: torch.tensor(self.features(faces)), "Age", 2000)
        table = labels_for(images.files, None)
        groups = dict(zip(table.texts("file"), table.texts("age_group"), strict=True))
        self.fit_numbers(features.numpy(), np.array([middle_of(groups[images.files.names[index]]) for index in read]))

    def features(self, images: Tensor) -> np.ndarray:
        return self.extractor(to_uint8(resize(images, SIZE)))[:, : self.extractor.feature_count].numpy()
