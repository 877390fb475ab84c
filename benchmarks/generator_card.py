"""The tables of a generator's model card: its scores by group, and how near its faces come to the training photos.

    python benchmarks/generator_card.py faces PATH/fairface112.zip --groups age_group gender race --identity intel

Groups are columns of the set's labels.csv. A generated face gets its group from a linear classifier on the features
of the real photos, so those labels are model-labelled, and the real shares stand beside what it says of real photos.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

from ganformer import load_generator, load_predictor
from ganformer.data.image_sets import FileImages
from ganformer.data.labelled_sets import labels_for
from ganformer.imaging.pixels import resize, to_uint8
from ganformer.metrics.distribution import frechet_distance, manifold_coverage
from ganformer.metrics.verification import nearest
from ganformer.predictors.extractors import load_extractor
from ganformer.sampling.rendering import judge_latents, map_seeds
from ganformer.scoring.real_faces import real_faces
from ganformer.scoring.real_images import RealImages

CPU = torch.device("cpu")
SIZE = 64  # Both sides are shrunk to this, so that sharpness alone tells nothing apart.
GROUP_FACES = 200  # Distances and coverage depend on the count, so every group has the same.
QUANTILES = [0.5, 0.95, 0.99]


def group_table(real: Tensor, fake: Tensor, labels: np.ndarray) -> None:
    """Half of the real photos train the classifier, and the other half are compared with the generated faces."""
    half = len(real) // 2
    classifier = LogisticRegression(alpha=100, max_iter=1000).fit(real[:half], labels[:half])
    held, told_real, told_fake = real[half:], classifier.predict(real[half:]), classifier.predict(fake)
    print(f"The classifier agrees with {(told_real == labels[half:]).mean():.0%} of held-out labels.\n")
    print("| Group | Share, real | Share, generated | Distance (real) | Recall (real) |\n|---|---|---|---|---|")
    for group in classifier.classes_:
        own, drawn = held[told_real == group], fake[told_fake == group]
        row = f"| {group} | {len(own) / len(held):.1%} | {len(drawn) / len(fake):.1%} |"
        if len(own) < 2 * GROUP_FACES or len(drawn) < GROUP_FACES:
            print(f"{row} too few | too few |")
            continue
        reference, sides = own[:GROUP_FACES], (drawn[:GROUP_FACES], own[GROUP_FACES : 2 * GROUP_FACES])
        distances = [frechet_distance(reference, side) for side in sides]
        recalls = [manifold_coverage(side, reference) for side in sides]
        print(f"{row} {distances[0]:.0f} ({distances[1]:.0f}) | {recalls[0]:.2f} ({recalls[1]:.2f}) |")


def leakage_row(name: str, real: Tensor, fake: Tensor) -> None:
    """Cosine to the nearest training photo: of each generated face, and of each training photo, itself left out."""
    places = torch.arange(len(real))
    strangers, samples = nearest(real, real, places, places)[0].numpy(), nearest(fake, real)[0].numpy()
    cells = [f"{np.quantile(samples, share):.3f} ({np.quantile(strangers, share):.3f})" for share in QUANTILES]
    beyond = (samples > np.quantile(strangers, 0.95)).mean()
    print(f"| {name} | {' | '.join(cells)} | {samples.max():.3f} ({strangers.max():.3f}) | {beyond:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("data", type=Path, help="the training photos")
    parser.add_argument("--groups", nargs="*", default=[])
    parser.add_argument("--identity", nargs="*", default=[], help="recognisers for the leakage table")
    parser.add_argument("--extractor", default="vit_small_patch14_dinov2.lvd142m@112")
    parser.add_argument("--samples", type=int, default=4000, help="generated faces, for groups and image similarity")
    parser.add_argument("--people", type=int, default=1000, help="those of them that the recognisers see")
    options = parser.parse_args()

    generator, extractor = load_generator(options.checkpoint), load_extractor(options.extractor)
    images, w = FileImages(options.data, SIZE), map_seeds(generator, range(options.samples))

    photos = RealImages(images, CPU)

    def describe(faces: Tensor) -> Tensor:
        faces = resize(faces, SIZE)
        features = extractor(to_uint8(faces))[:, : extractor.feature_count]
        return torch.cat([features, resize(faces, SIZE // 2).flatten(1)], dim=1)

    read, real = photos.read(describe, "Training photos")
    (fake,) = judge_latents(generator, w, [describe])
    features, thumbnails = slice(extractor.feature_count), slice(extractor.feature_count, None)
    for column in options.groups:
        table = labels_for(images.files, None)
        by_file = dict(zip(table.texts("file"), table.texts(column), strict=True))
        labels = np.array([by_file[images.files.names[index]] for index in read])
        print(f"\n{column}: ", end="")
        group_table(real[:, features], fake[:, features], labels)

    print(
        "\n| Judge | Median (real) | 95th percentile | 99th | Highest | Past the real 95th |\n|---|---|---|---|---|---|"
    )
    for name, columns in (("Pixels", thumbnails), (extractor.name, features)):
        mean = real[:, columns].mean(0)
        leakage_row(name, F.normalize(real[:, columns] - mean), F.normalize(fake[:, columns] - mean))
    for name in options.identity:
        recogniser = load_predictor("identity", name)
        (people,) = judge_latents(
            generator, w[: options.people], [lambda faces, own=recogniser: own(resize(faces, SIZE))]
        )
        leakage_row(recogniser.record.name, real_faces(photos, recogniser).embeddings, people)


if __name__ == "__main__":
    main()
