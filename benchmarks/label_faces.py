"""The table that the packaged attribute predictor learns from. It needs `pip install open_clip_torch`.

    python benchmarks/label_faces.py PATH/fairface112.zip --out labels.csv

Age is the middle of FairFace's own age group. The rest is model-labelled: pose by 3DDFA_V2, smile by CLIP, and light
from the pixels of an oval. With this folder on PYTHONPATH, `label_faces.ClipSmile` is a predictor's name.
"""

import argparse
from pathlib import Path

import open_clip
import torch
from age_groups import middle_of
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn import functional as F

from ganformer import Predictor, WeightsRecord, load_predictor
from ganformer.artifacts.tables import write_table
from ganformer.data.image_sets import FileImages
from ganformer.data.labelled_sets import labels_for
from ganformer.imaging.parse_labels import LABEL_NAMES, Label
from ganformer.imaging.pixels import resize
from ganformer.scoring.real_images import RealImages

CLIP_SIZE = 160  # Half the work of its own 224 px, and still more than the photos have.
PHOTO_SIZE = 112
FAINTEST_SMILE, SHARPNESS = -0.55, 2  # Of its logit. Set by eye, on the first 96 photos of the set.
SMILING = ["a photo of a smiling face", "a photo of a happy person, smiling", "a photo of a person with a smile"]
NEUTRAL = ["a photo of a neutral face", "a photo of a serious person", "a photo of a person with a blank expression"]


class ClipSmile(Predictor):
    record = WeightsRecord(
        "clip", "timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors", "RGB at 160 px", "MIT"
    )
    outputs = ("smile",)

    def __init__(self) -> None:
        super().__init__()
        file = hf_hub_download(self.record.source, self.record.filename)
        clip = open_clip.create_model("ViT-B-32-quickgelu", file, force_image_size=CLIP_SIZE).eval()
        with torch.no_grad():
            texts = (clip.encode_text(open_clip.tokenize(own), normalize=True).mean(0) for own in (SMILING, NEUTRAL))
            smiling, neutral = (F.normalize(text, dim=0) for text in texts)
            self.register_buffer("contrast", clip.logit_scale.exp() * (smiling - neutral))
        self.visual = clip.visual

    def forward(self, images: Tensor) -> Tensor:
        mean = images.new_tensor(open_clip.OPENAI_DATASET_MEAN).view(3, 1, 1)
        deviation = images.new_tensor(open_clip.OPENAI_DATASET_STD).view(3, 1, 1)
        features = self.visual(((resize(images, CLIP_SIZE) + 1) / 2 - mean) / deviation)
        return (SHARPNESS * (F.normalize(features) @ self.contrast - FAINTEST_SMILE)).sigmoid()[:, None]


class Oval(Predictor):
    """A parser for FairFace's framing, which calls the middle of the picture skin."""

    record = WeightsRecord("oval", "none", "", "RGB in [-1, 1]", "MIT")
    outputs = LABEL_NAMES

    def forward(self, images: Tensor) -> Tensor:
        places = torch.linspace(-1, 1, images.shape[-1])
        inside = (places / 0.55).square() + (places[:, None] / 0.65).square() < 1
        labels = torch.where(inside, Label.SKIN, Label.BACKGROUND)
        return F.one_hot(labels, len(LABEL_NAMES)).permute(2, 0, 1).expand(len(images), -1, -1, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    teachers = [load_predictor("pose", "3ddfa"), load_predictor("smile", ClipSmile())]
    teachers.append(load_predictor("illumination", Oval()))
    images = FileImages(options.data, PHOTO_SIZE)
    photos = RealImages(images, torch.device("cpu"))
    read, values = photos.read(lambda faces: torch.cat([teacher(faces) for teacher in teachers], dim=1), "Labelling")
    table = labels_for(images.files, None)
    groups = dict(zip(table.texts("file"), table.texts("age_group"), strict=True))
    names = [images.files.names[index] for index in read]
    rows = (
        [name, middle_of(groups[name]), *(round(value, 4) for value in own)]
        for name, own in zip(names, values.tolist(), strict=True)
    )
    write_table(options.out, ["file", "age", *(name for teacher in teachers for name in teacher.outputs)], rows)


if __name__ == "__main__":
    main()
