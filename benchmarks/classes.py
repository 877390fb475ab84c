"""Whether a conditional generator draws the class that is asked for, by a classifier that took no part in training it.

    python benchmarks/classes.py runs/ages PATH/fairface112.zip --column age_group

The classifier is linear, on frozen features, and learns from half of the real photos. What it says of the other half
stands beside what it says of generated faces. For classes in order, such as ages, its mean class number is given too.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from ganformer import load_generator
from ganformer.data.classes import ClassImages
from ganformer.sampling.rendering import judge_latents, map_seeds
from ganformer.scoring.real_images import RealImages
from ganformer.scoring.scores import QualityOptions, Scorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("data", type=Path)
    parser.add_argument("--column", default="auto")
    parser.add_argument("--extractor", default="vit_small_patch14_dinov2.lvd142m@112")
    parser.add_argument("--real", type=int, default=4000)
    parser.add_argument("--samples", type=int, default=200, help="of each class")
    options = parser.parse_args()

    generator = load_generator(options.checkpoint)
    images = ClassImages(options.data, generator.config.resolution, options.column)
    scorer = Scorer(QualityOptions(extractor=options.extractor, real_samples=options.real))
    indices, features = scorer.real_features(RealImages(images, torch.device("cpu")))
    labels = images.labels[indices]
    classifier = LogisticRegression(alpha=100, max_iter=10_000, class_weight="balanced").fit(features[::2], labels[::2])

    print("| Class | Real photos | Named rightly: generated (real) | Within one class | Mean class number |")
    print("|---|---|---|---|---|")
    for number, name in enumerate(images.classes):
        w = map_seeds(generator.of_classes([name]), range(options.samples))
        sides = judge_latents(generator, w, [scorer.features])[0], features[1::2][labels[1::2] == number]
        fake, real = map(classifier.predict, sides)
        shares = [
            f"{np.mean(abs(fake - number) <= off):.0%} ({np.mean(abs(real - number) <= off):.0%})" for off in (0, 1)
        ]
        print(f"| {name} | {len(real)} | {' | '.join(shares)} | {fake.mean():.2f} ({real.mean():.2f}) |", flush=True)


if __name__ == "__main__":
    main()
