"""`ganformer.quality`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from ganformer.artifacts.atomic import write_text
from ganformer.data.classes import ClassImages
from ganformer.data.image_sets import ToyImages, open_images
from ganformer.data.memory import Photos
from ganformer.errors import UserError, require
from ganformer.figures.results import Results
from ganformer.imaging.pixels import to_uint8
from ganformer.metrics import distribution
from ganformer.metrics.verification import distinct_count, faces_for
from ganformer.networks.generator import Generator
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor, Reader
from ganformer.predictors.extractors import Extractor, load_extractor
from ganformer.predictors.perceptual import Lpips
from ganformer.predictors.roles import load_predictor, usual_predictor
from ganformer.progress import progress_bar
from ganformer.sampling.batches import default_batch_size, in_batches
from ganformer.sampling.ranks import ALONE, Ranks
from ganformer.sampling.rendering import judge_latents, map_seeds, path_steepness
from ganformer.scoring.classes import rows_by_class
from ganformer.scoring.real_faces import real_faces
from ganformer.scoring.real_images import RealImages

MetricName = Literal["fid", "kid", "precision", "recall", "is", "ppl", "distinct"]
COMPARISONS: dict[str, Callable[[Tensor, Tensor], float]] = {
    "fid": distribution.frechet_distance,
    "kid": distribution.kernel_distance,
    "precision": distribution.manifold_coverage,
    "recall": lambda real, fake: distribution.manifold_coverage(fake, real),
}
FROM_FEATURES = {*COMPARISONS, "is"}
NEED_REAL_IMAGES = {*COMPARISONS, "distinct"}
FALSE_MATCH_RATE = 0.001
MIN_PEOPLE = faces_for(FALSE_MATCH_RATE)
MAX_PEOPLE = 5000  # All of their pairs are kept.
Row = tuple[str, float, int, int]
COLUMNS = ("metric", "value", "generated_images", "real_images")


@dataclass
class QualityOptions:
    """Image quality. The defaults are the published FID protocol, but with constant noise.

    Args:
        metrics: What to measure; `is` is the Inception score, `ppl` the perceptual path length, and `distinct` the
            number of different people.
        extractor: `inception`, `pixels`, or a timm model as MODEL or MODEL@SIZE. Any but the first puts its name on
            the scores.
        weights: A folder with the extractor's weights, instead of a download.
        samples: Generated images.
        real_samples: Real images, drawn at random; by default all.
        path_samples: Paths for `ppl`.
        lpips_weights: A folder with VGG16's weights, for `ppl`.
        identity: The recogniser for `distinct`; by default toy for toy faces, and otherwise dlib.
        people_samples: Generated faces for `distinct`, and real ones to compare with.
    """

    metrics: tuple[MetricName, ...] = ("fid", "kid", "precision", "recall")
    extractor: str = "inception"
    weights: str | None = None
    samples: int = 50_000
    real_samples: int | None = None
    path_samples: int = 10_000
    lpips_weights: str | None = None
    identity: str | None = None
    people_samples: int = 1000

    def __post_init__(self) -> None:
        known = get_args(MetricName)
        require(set(self.metrics) <= set(known), f"metrics must be a list of some of {', '.join(known)}")
        counts = (self.samples, self.path_samples, 2 if self.real_samples is None else self.real_samples)
        require(min(counts) >= 2, "quality needs at least 2 samples of each kind")
        require(MIN_PEOPLE <= self.people_samples <= MAX_PEOPLE, f"people_samples must be {MIN_PEOPLE} to {MAX_PEOPLE}")


class Scores(Results):
    """`summary` has each score by name, and the table `quality` also the numbers of images behind it."""

    kind = "scores"

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_text(folder / "quality.json", json.dumps(self.summary, indent=2))


def quality(
    generator: Generator,
    real: Photos | None = None,
    options: QualityOptions | None = None,
    *,
    classes: str | None = None,
    **changes: Any,
) -> Scores:
    """How close a generator's images are to real ones.

    Args:
        generator: From `load_generator`, or a GAN's `generator_ema`.
        real: A folder, a zip, `toy`, or images in memory; by default the generator's training images.
        options: A `QualityOptions`. Any of its fields can also be given as a keyword.
        classes: For a conditional generator, the column of `real`'s labels by which each class is also scored.
    """
    scorer = Scorer(with_changes(options or QualityOptions(), changes))
    if real is None:
        real = generator.training_data
        classes = classes or generator.class_column
    if real is None:
        return scorer.score(generator, None)
    resolution = generator.config.resolution
    images = ClassImages(real, resolution, classes) if classes else open_images(real, resolution)
    return scorer.score(generator, RealImages(images, generator.device, default_batch_size(generator, "judge")))


class Scorer:
    """Keeps its networks between measurements. Where `ranks` share the work, only the first gets scores."""

    def __init__(self, options: QualityOptions, ranks: Ranks = ALONE) -> None:
        self.options = options
        self.ranks = ranks
        self._recogniser: Predictor | None = None

    @cached_property
    def extractor(self) -> Extractor:
        extractor = load_extractor(self.options.extractor, self.options.weights)
        usable = extractor.class_count or "is" not in self.options.metrics
        require(usable, f"{extractor.name} has no classes, which `is` needs")
        return extractor

    @cached_property
    def lpips(self) -> Lpips:
        return Lpips(self.options.lpips_weights)

    def features(self, images: Tensor) -> Tensor:
        return self._outputs(images)[:, : self.extractor.feature_count]

    def real_features(self, real: RealImages) -> tuple[Tensor, Tensor]:
        """The indices of the images that were read, and their features."""
        indices, features = real.cached(self.extractor, self.extractor.name, self.features, self.options.real_samples)
        return indices, features.to(real.device)

    @torch.no_grad()
    def rehearse(self, generator: Generator, real: RealImages | None) -> None:
        """One batch through each network, to meet a missing file or too little memory."""
        seeds = range(default_batch_size(generator, "judge") * self.ranks.count)
        if "distinct" in self.options.metrics and real is not None:
            self._read(generator, seeds, self._recogniser_for(real))
        if FROM_FEATURES.intersection(self.options.metrics):
            self._read(generator, seeds, self._outputs)
        if "ppl" in self.options.metrics:
            self._path_rows(generator, seeds)

    @torch.no_grad()
    def score(self, generator: Generator, real: RealImages | None, first_seed: int = 0) -> Scores:
        options, rows = self.options, []
        require(real or not NEED_REAL_IMAGES.intersection(options.metrics), "these metrics need images: give `real=`")
        if "ppl" in options.metrics:
            rows += self._path_rows(generator, range(first_seed, first_seed + options.path_samples))
        if FROM_FEATURES.intersection(options.metrics):
            rows += self._feature_rows(generator, real, range(first_seed, first_seed + options.samples))
        if "distinct" in options.metrics and real is not None:
            rows += self._people_rows(generator, real, range(first_seed, first_seed + options.people_samples))
        settings = {"generator": generator.fingerprint(), "first_seed": first_seed} | asdict(options)
        return Scores(settings, {name: value for name, value, *_ in rows}, {"quality": (COLUMNS, rows)})

    def _feature_rows(self, generator: Generator, real: RealImages | None, seeds: range) -> list[Row]:
        compared = [name for name in self.options.metrics if name in COMPARISONS]
        indices, reference = self.real_features(real) if compared and real else (torch.empty(0), torch.empty(0))
        outputs = self._read(generator, seeds, self._outputs)
        if not self.ranks.first:
            return []
        fake, logits = outputs.tensor_split([self.extractor.feature_count], dim=1)
        rows = [(self._label(name), COMPARISONS[name](reference, fake), len(fake), len(reference)) for name in compared]
        if "is" in self.options.metrics:
            rows.append((self._label("is"), distribution.inception_score(logits), len(fake), 0))
        if compared and real:
            for name, real_rows, fake_rows in rows_by_class(generator, seeds, real.images, indices):
                sides = reference[real_rows], fake[fake_rows]
                for metric in compared:
                    value = COMPARISONS[metric](*sides)
                    rows.append((f"class_{name}/{self._label(metric)}", value, len(fake_rows), len(real_rows)))
        return rows

    def _people_rows(self, generator: Generator, real: RealImages, seeds: range) -> list[Row]:
        """Some strangers always match, so the count stands beside that of the real faces which set the threshold."""
        recogniser = self._recogniser_for(real)
        people = real_faces(real, recogniser, len(seeds))
        threshold = people.match_threshold(FALSE_MATCH_RATE)
        if threshold is None:
            raise UserError(f"`distinct` needs real images of at least {MIN_PEOPLE} people")
        fake = self._read(generator, seeds, recogniser)
        name = recogniser.record.name
        return [
            (f"distinct_{name}", distinct_count(fake, threshold), len(fake), len(people.names)),
            (f"distinct_real_{name}", distinct_count(people.embeddings, threshold), 0, len(people.names)),
        ]

    def _path_rows(self, generator: Generator, seeds: range) -> list[Row]:
        own = self.ranks.share(seeds)
        lpips = self.lpips.to(generator.device)
        parts = [torch.empty(0, device=generator.device)]
        with progress_bar("Path length", len(own), self.ranks.first) as bar:
            for batch in in_batches(own, default_batch_size(generator, "project")):
                parts.append(path_steepness(generator, lpips, batch))
                bar.update(len(batch))
        steepness = self.ranks.join(torch.cat(parts), generator.device)
        return [("ppl", distribution.trimmed_mean(steepness), len(steepness), 0)]

    def _read(self, generator: Generator, seeds: Sequence[int], reader: Reader) -> Tensor:
        own = self.ranks.share(seeds)
        # A rank with no share still reads one face, to learn how wide its empty part is.
        readings = judge_latents(generator, map_seeds(generator, own or [0]), [reader], self.ranks.first)[0]
        return self.ranks.join(readings[: len(own)], generator.device)

    def _outputs(self, images: Tensor) -> Tensor:
        return self.extractor.to(images.device)(to_uint8(images))

    def _recogniser_for(self, real: RealImages) -> Predictor:
        if self._recogniser is None:
            usual = usual_predictor("toy" if isinstance(real.images, ToyImages) else None, otherwise="dlib")
            self._recogniser = load_predictor("identity", self.options.identity or usual)
        return self._recogniser.to(real.device)

    def _label(self, metric: str) -> str:
        if self.extractor.name == "inception":
            return metric
        general = {"fid": "fd", "kid": "kd"}.get(metric, metric)
        return f"{general}_{self.extractor.name}"
