"""`ganformer.fit_segmenter`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganformer.artifacts.folders import check_folder
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.data.collection import ImageCollection
from ganformer.errors import UserError, require, require_positive
from ganformer.figures.results import Results
from ganformer.figures.sheets import titled_grid
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.parse_labels import PALETTE, MaskValues, read_mask
from ganformer.imaging.pixels import resize, to_arrays
from ganformer.latents.seeds import SEGMENTER_SEEDS, SEGMENTER_TEST_SEEDS
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import MAX_SIZE, Segmenter
from ganformer.networks.synthesis import Trace
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor, parse
from ganformer.predictors.roles import PACKAGED_FRAMING, PredictorChoice, optional_predictor, usual_predictor
from ganformer.progress import progress_bar, report
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.rendering import map_seeds
from ganformer.segmentation.files import save_segmenter

Examples = tuple[Tensor, Tensor]


@dataclass
class SegmenterOptions:
    """Where a segmenter's masks come from, and how it learns them.

    Args:
        parser: Labels the faces. By default, toy for toy faces, none with `masks`, faces for FairFace's framing, and
            otherwise segformer.
        masks: Learn from these masks instead: a folder or zip of PNGs, named after the faces that `generate`
            wrote, such as seed000003.png. With no parser, a quarter of them is held out.
        mask_values: Whose numbering of the labels those masks use.
        truncation: The truncation that the faces are made with.
        features: Use the generator's feature maps as well as its attention.
        samples: Faces that the parser labels for training.
        held_out: Faces that it labels for scoring.
        steps: Steps of the optimiser.
    """

    parser: PredictorChoice | None = None
    masks: str | Path | None = None
    mask_values: MaskValues = "ganformer"
    truncation: float = 1.0
    features: bool = True
    samples: int = 512
    held_out: int = 500
    steps: int = 1000

    def __post_init__(self) -> None:
        require_positive(samples=self.samples, held_out=self.held_out)
        require(self.steps >= 20, "steps must be at least 20")


@dataclass(kw_only=True)
class FittedSegmenter(Results):
    """`summary` has the mean IoU, on `held_out` faces, of the segmenter and of its baselines."""

    kind = "segmentation"
    segmenter: Segmenter = field(repr=False)
    held_out: int

    def write(self, folder: Path) -> None:
        save_segmenter(self.segmenter, self.settings["generator"], folder)
        super().write(folder)


def fit_segmenter(
    generator: Generator, options: SegmenterOptions | None = None, *, out: str | Path | None = None, **changes: Any
) -> FittedSegmenter:
    """Fits a segmenter on a generator's attention and features, so that each of its faces can come with a mask.

    Args:
        generator: From `load_generator`.
        options: A `SegmenterOptions`. Any of its fields can also be given as a keyword.
        out: If given, this folder is checked before the fitting starts, and the result is saved there.
    """
    from ganformer.segmentation import fitting  # Slow to import, and most who name a segmenter fit none.

    options = with_changes(options or SegmenterOptions(), changes)
    attends = bool(generator.config.components)
    require(options.features or attends, "a StyleGAN2 has no attention, so `features=` must be true")
    if options.masks:
        usual = usual_predictor(generator.training_data)
    elif generator.framing == PACKAGED_FRAMING:
        usual = "faces"
    else:  # The packaged parser would label only the middle of the picture.
        usual = usual_predictor(generator.training_data, "segformer")
    parser = options.parser or usual
    judge = optional_predictor("parser", parser, generator.device)
    training, scoring = _examples(generator, judge, options)
    labels = parser.record.name if isinstance(parser, Predictor) else parser
    if options.masks:
        labels = weights_hash({"w": training[0].round(decimals=1), "masks": training[1]})
    settings = {"generator": generator.fingerprint(), "labels": labels, "samples": len(training[0])}
    settings |= {name: getattr(options, name) for name in ("features", "steps", "truncation")}
    if out is not None:
        check_folder(Path(out).expanduser(), FittedSegmenter.kind, settings)

    inputs = {"attention": False} if attends else {}
    if options.features:
        inputs["attention and features" if attends else "features"] = True
    methods = fitting.fit_baselines(generator, *training)
    for name, with_features in inputs.items():
        segmenter = fitting.train_segmenter(generator, *training, with_features, options.steps)
        methods[name] = partial(segmenter.masks, size=training[1].shape[-1])
    scores = fitting.score_masks(generator, *scoring, methods)
    if judge is None:  # Painted masks are too dear to leave a quarter unused.
        w, masks = (torch.cat(parts) for parts in zip(training, scoring, strict=True))
        segmenter = fitting.train_segmenter(generator, w, masks, options.features, options.steps)

    rows = [(name, *(round(value, 4) for value in values.values())) for name, values in scores.items()]
    result = FittedSegmenter(
        settings=settings,
        summary={name: values["miou"] for name, values in scores.items()},
        tables={"iou": (("method", *scores["position alone"]), rows)},
        pictures={"examples": _draw_examples(generator, scoring, methods)},
        segmenter=segmenter,
        held_out=len(scoring[0]),
    )
    if out is not None:
        result.save(out)
    return result


def _examples(generator: Generator, parser: Predictor | None, options: SegmenterOptions) -> tuple[Examples, Examples]:
    """For training, and for scoring."""
    truncation, given = options.truncation, None
    if options.masks:
        given = _given_masks(generator, Path(options.masks), options.mask_values, truncation)
    if parser is None:
        require(given and len(given[0]) >= 4, "with no parser, give at least 4 masks with `masks=`")
        assert given is not None
        w, masks = given
        kept = len(w) - len(w) // 4
        return (w[:kept], masks[:kept]), (w[kept:], masks[kept:])
    own = range(SEGMENTER_SEEDS, SEGMENTER_SEEDS + options.samples)
    unseen = range(SEGMENTER_TEST_SEEDS, SEGMENTER_TEST_SEEDS + options.held_out)
    return given or _parsed(generator, parser, own, truncation), _parsed(generator, parser, unseen, truncation)


def _mask_size(generator: Generator) -> int:
    return min(generator.config.resolution, MAX_SIZE)


@torch.no_grad()
def _parsed(generator: Generator, parser: Predictor, seeds: range, truncation: float) -> Examples:
    w = map_seeds(generator, seeds, truncation)
    masks = []
    step = generator.config.resolution // _mask_size(generator)
    with progress_bar("Parsing", len(w)) as bar:
        for batch in w.split(default_batch_size(generator, "judge")):
            masks.append(parse(parser, generator.synthesize(batch))[:, step // 2 :: step, step // 2 :: step].byte())
            bar.update(len(batch))
    return w, torch.cat(masks)


def _given_masks(generator: Generator, source: Path, values: MaskValues, truncation: float) -> Examples:
    files = ImageCollection(source, everything=True)
    masks = {}
    # A folder from `generate --masks` holds the faces too.
    names = [name for name in files.names if "mask" in name.lower()] or files.names
    for name in names:
        seed = re.search(r"seed[ _-]?([0-9]{1,10})", PurePosixPath(name).name.lower())
        require(seed and int(seed[1]) < 2**32, f"mask {name} is not named after its face, as in seed000003.png")
        assert seed is not None
        require(int(seed[1]) not in masks, f"{source} has two masks for seed {int(seed[1])}")
        try:
            masks[int(seed[1])] = read_mask(files.read(name, raw=True), _mask_size(generator), values, name)
        except UnreadableImage as error:
            raise UserError(f"cannot read mask {name}: {error}") from error
    report(f"{len(masks)} masks, for faces at truncation {truncation:g}")
    return map_seeds(generator, list(masks), truncation), torch.from_numpy(np.stack(list(masks.values()))).to(
        generator.device
    )


@torch.no_grad()
def _draw_examples(
    generator: Generator, examples: Examples, methods: dict[str, Callable[[Trace], Tensor]]
) -> Image.Image:
    w, masks = (part[:6] for part in examples)
    images, trace = generator.trace(w)
    columns = [PALETTE[labels.cpu().numpy()] for labels in (masks, *(method(trace) for method in methods.values()))]
    tiles = np.stack([to_arrays(resize(images, masks.shape[-1])), *columns], axis=1)
    return titled_grid(tiles.reshape(-1, *tiles.shape[2:]), ["face", "reference", *methods], 128)
