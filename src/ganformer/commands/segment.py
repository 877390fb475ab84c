"""`ganformer segment`."""

import re
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.checkpoints import companion
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.errors import UserError, require, require_positive
from ganformer.figures.sheets import save_png, titled_grid
from ganformer.imaging.collection import ImageCollection
from ganformer.imaging.decoding import UnreadableImage
from ganformer.imaging.parse_labels import PALETTE, MaskValues, read_mask
from ganformer.imaging.pixels import resize, to_arrays
from ganformer.inference import segmentation
from ganformer.inference.loading import load_generator, usual_predictor
from ganformer.inference.sampling import default_batch_size, map_seeds
from ganformer.inference.segmenter_files import save_segmenter
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import MAX_SIZE
from ganformer.predictors.base import Predictor, parse
from ganformer.predictors.roles import optional_predictor
from ganformer.progress import progress_bar, report

FIRST_TRAINING_SEED, FIRST_HELD_OUT_SEED = 2**31, 2**31 + 2**30  # Far from the seeds that people type.
Examples = tuple[Tensor, Tensor]


def segment(
    *,
    ckpt_path: str,
    out: Path | None = None,
    parser: str | None = None,
    masks: Path | None = None,
    mask_values: MaskValues = "ganformer",
    truncation: float = 1.0,
    features: bool = True,
    samples: int = 512,
    held_out: int = 500,
    steps: int = 1000,
    device: str = "auto",
) -> None:
    """Fit a segmenter on a generator's attention, so that `generate --masks` can write a mask for every face.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write; by default one beside the checkpoint, where `generate --masks` looks.
        parser: Labels the faces. By default, toy for toy faces, none with --masks, and otherwise segformer.
        masks: Learn from these masks instead: a folder or zip of PNGs, named after the faces that `generate`
            wrote, such as seed000003.png. With no parser, a quarter of them is held out.
        mask_values: Whose numbering of the labels those masks use.
        truncation: The truncation that the faces are made with.
        features: Use the generator's feature maps as well as its attention.
        samples: Faces that the parser labels for training.
        held_out: Faces that it labels for scoring.
        steps: Steps of the optimiser.
        device: auto, cpu, cuda or cuda:N.
    """
    require_positive(samples=samples, held_out=held_out)
    require(steps >= 20, "steps must be at least 20")
    generator = load_generator(ckpt_path, device)
    require(features or generator.config.components, "a StyleGAN2 has no attention, so it needs --features true")
    out = out or companion(ckpt_path, "segmenter", weights_hash(generator.state_dict()), writing=True)
    usual = usual_predictor(ckpt_path)
    parser = parser or ("segformer" if usual == "none" and not masks else usual)
    judge = optional_predictor("parser", parser, generator.device)
    given = _given_masks(generator, masks, mask_values, truncation) if masks else None
    if judge is not None:
        training = given or _parsed(
            generator, judge, range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + samples), truncation
        )
        scoring = _parsed(generator, judge, range(FIRST_HELD_OUT_SEED, FIRST_HELD_OUT_SEED + held_out), truncation)
    else:
        require(given and len(given[0]) >= 4, "with no parser, give at least 4 masks with --masks")
        assert given is not None
        kept = len(given[0]) - len(given[0]) // 4
        training, scoring = (given[0][:kept], given[1][:kept]), (given[0][kept:], given[1][kept:])

    labels = weights_hash({"w": training[0].round(decimals=1), "masks": training[1]}) if masks else parser
    settings = {"generator": weights_hash(generator.state_dict()), "labels": labels, "features": features}
    with output_folder(
        out, "segmentation", settings | {"samples": len(training[0]), "steps": steps, "truncation": truncation}
    ):
        methods = segmentation.fit_baselines(generator, *training)
        for with_features in [False] * bool(generator.config.components) + [True] * features:
            segmenter = segmentation.fit_segmenter(generator, *training, with_features, steps)
            name = " and ".join(["attention"] * bool(generator.config.components) + ["features"] * with_features)
            methods[name] = partial(segmenter.masks, size=training[1].shape[-1])
        scores = segmentation.score_masks(generator, *scoring, methods)
        if judge is None and given is not None:  # Painted masks are too dear to leave a quarter unused.
            segmenter = segmentation.fit_segmenter(generator, *given, features, steps)
        save_segmenter(segmenter, generator, out)
        rows = [(name, *(round(value, 4) for value in values.values())) for name, values in scores.items()]
        write_table(out / "iou.csv", ("method", *scores["position alone"]), rows)
        _draw_examples(generator, scoring, methods, out / "examples.png")
    print(f"mIoU on {len(scoring[0])} held-out faces, from {len(training[0])} masks:")
    print("\n".join(f"  {values['miou']:.3f}  {name}" for name, values in scores.items()))
    print(f"The segmenter is in {out}")


def _mask_size(generator: Generator) -> int:
    return min(generator.config.resolution, MAX_SIZE)


@torch.no_grad()
def _parsed(generator: Generator, parser: Predictor, seeds: range, truncation: float) -> Examples:
    w, masks = map_seeds(generator, seeds, truncation), []
    step = generator.config.resolution // _mask_size(generator)
    with progress_bar("Parsing", len(w)) as bar:
        for batch in w.split(min(default_batch_size(generator), 32)):
            masks.append(parse(parser, generator.synthesize(batch))[:, step // 2 :: step, step // 2 :: step].byte())
            bar.update(len(batch))
    return w, torch.cat(masks)


def _given_masks(generator: Generator, source: Path, values: MaskValues, truncation: float) -> Examples:
    files, masks = ImageCollection(source), {}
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
    generator: Generator, examples: Examples, methods: dict[str, segmentation.MaskMaker], path: Path
) -> None:
    w, masks = (part[:6] for part in examples)
    images, trace = generator.trace(w)
    columns = [PALETTE[labels.cpu().numpy()] for labels in (masks, *(method(trace) for method in methods.values()))]
    tiles = np.stack([to_arrays(resize(images, masks.shape[-1])), *columns], axis=1)
    save_png(titled_grid(tiles.reshape(-1, *tiles.shape[2:]), ["face", "reference", *methods], 128), path)
