"""A parser's IoU against the exact masks of Microsoft's Face Synthetics, brought to FairFace's framing.

python benchmarks/parser_truth.py PATH/facesynthetics.zip --parser faces
"""

import argparse

import torch
from torch.nn import functional as F

from ganformer import load_predictor
from ganformer.data.collection import ImageCollection
from ganformer.imaging.alignment import crop
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.parse_labels import IGNORED, read_mask
from ganformer.imaging.pixels import from_arrays
from ganformer.metrics.masks import MaskAgreement
from ganformer.predictors.base import parse
from ganformer.projection.framing import aligner_for

SIZE = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--parser", default="faces")
    options = parser.parse_args()

    files, judged = ImageCollection(options.data, everything=True), load_predictor("parser", options.parser)
    aligner, agreement, count = aligner_for("fairface", SIZE), MaskAgreement(), 0
    for name in (name for name in files.names if name.startswith("images/")):
        photo = files.read(name)
        try:
            aligned = aligner(photo)
        except UnreadableImage:
            continue
        if aligned.photo is not photo:  # It was turned, and its mask was not.
            continue
        mask_name = name.replace("images/", "masks/").replace(".jpg", ".png")
        mask = read_mask(files.read(mask_name, raw=True), photo.width, "facesynthetics", mask_name)
        layers = F.one_hot(torch.tensor(mask).long(), IGNORED + 1).permute(2, 0, 1)[None].float()
        truth = crop(layers, aligned.transform[None] / photo.width, SIZE, fineness=2).argmax(1)
        agreement.update(parse(judged, from_arrays(aligned.image[None])), truth)
        count += 1
    print(f"{count} faces:", ", ".join(f"{name} {value:.2f}" for name, value in agreement.scores().items()))


if __name__ == "__main__":
    main()
