"""`ganformer generate`."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from PIL import Image

from ganformer.artifacts.background import background_writes
from ganformer.artifacts.folders import claim_folder, output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.control.controller import Controller, controller_for
from ganformer.errors import require, require_positive
from ganformer.figures.sheets import WIDE_TILE, cross_table, grid, save_png, titled_grid
from ganformer.imaging.parse_labels import mask_image
from ganformer.latents.mixing import mix_components, mix_styles, slerp
from ganformer.latents.seeds import latents_for_seeds, parse_numbers
from ganformer.latents.settings import Setting
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import Segmenter
from ganformer.progress import progress_bar
from ganformer.sampling.batches import default_batch_size, in_batches
from ganformer.sampling.loading import load_generator
from ganformer.sampling.rendering import map_seeds, render, render_with_masks, seed_classes
from ganformer.segmentation.files import load_segmenter

Sheet = Literal["grid", "interpolation", "style_mixing", "component_mixing"]
MAX_SHEET_PIXELS = 2**28


def generate(
    *,
    ckpt_path: str,
    out: Path,
    seeds: str = "0-63",
    truncation: float = 1.0,
    classes: Sequence[str] = (),
    set: Sequence[str] = (),
    controls: Path | None = None,
    extrapolate: bool = False,
    masks: bool = False,
    segmenter: Path | None = None,
    sheet: Sheet | None = None,
    steps: int = 8,
    space: Literal["w", "z"] = "w",
    cut: int | None = None,
    batch_size: int | None = None,
    device: str = "auto",
) -> None:
    """Write one PNG for each seed, or one sheet of them all.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write. A rerun adds what is missing.
        seeds: Numbers and ranges, such as 0-63 or 1,5,9.
        truncation: Below 1, faces are more typical and less varied.
        classes: For a conditional model: the class to draw, or several; by default all, as often as in training.
        set: For a controlled model: values, such as yaw=20 hair_colour=#553311; grids, such as age=30,60 or
            yaw=-20:20:5; a range to draw from, such as yaw=-20:20; or parts of another seed, such as pose+age=@7.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        extrapolate: Allow values that training never saw.
        masks: Also write each face's parse mask, under masks/.
        segmenter: The folder from `ganformer segment`, if it is not the one beside the checkpoint.
        sheet: Instead of single images: a grid, a row from each seed to the next, or a table that mixes each seed
            of the first half (rows) with each of the second (columns).
        steps: Images in a row of the interpolation.
        space: Where to interpolate: straight in W, or along the sphere in Z.
        cut: In a mixing table, the styles or components before this one come from the row; by default half.
        batch_size: Images made at once; it does not change them.
        device: auto, cpu, cuda or cuda:N.
    """
    numbers = parse_numbers(seeds)
    require_positive(batch_size=batch_size)
    require(math.isfinite(truncation), "truncation must be a number")
    generator = load_generator(ckpt_path, device).of_classes(classes)
    batch_size = batch_size or default_batch_size(generator)
    require(not (sheet and (masks or segmenter)), "masks are written for single images, not for sheets")
    masker = load_segmenter(generator, segmenter) if masks or segmenter else None
    controller = controller_for(generator, controls, extrapolate)
    settings = controller.parse(set)
    picture = None
    require(not settings or sheet in (None, "grid"), "--set goes with single images, or with --sheet grid")
    if sheet and settings:
        picture = _draw_settings(controller, settings, numbers, truncation, batch_size)
    elif sheet:
        picture = _draw(generator, sheet, numbers, truncation, steps, space, cut, batch_size)
    record = {"generator": generator.fingerprint(), "truncation": truncation, "classes": generator.chosen_classes}
    with output_folder(out, "generated images", record | ({} if sheet else controller.record(settings))):
        if picture is None:
            if masker is not None:
                claim_folder(out / "masks", "generated images", {"segmenter": weights_hash(masker.state_dict())})
            if settings:
                write_table(out / "settings.csv", ("number", "setting"), enumerate(one.title for one in settings))
            _write_images(controller, settings, masker, numbers, truncation, batch_size, out)
            print(f"{len(numbers) * (len(settings) or 1):,} images in {out}")
        else:
            tag = hashlib.sha256(repr((numbers, steps, space, cut, controller.record(settings))).encode()).hexdigest()[
                :6
            ]
            save_png(picture, out / f"{sheet}-{tag}.png")
            print(out / f"{sheet}-{tag}.png")


def _write_images(
    controller: Controller,
    settings: list[Setting],
    segmenter: Segmenter | None,
    seeds: list[int],
    truncation: float,
    batch_size: int,
    out: Path,
) -> None:
    generator, folders = controller.generator, [out] if segmenter is None else [out, out / "masks"]

    def paths(seed: int, number: int) -> list[Path]:
        return [folder / f"seed{seed:06d}{f'-{number:03d}' if settings else ''}.png" for folder in folders]

    def write(seeds: Sequence[int], number: int, *kinds: Iterable[Image.Image | np.ndarray]) -> None:
        values = controller.drawn(settings[number], seeds) if settings else {}
        notes = {name: [f"{value:g}" for value in own] for name, own in values.items()}
        if (labels := seed_classes(generator, seeds)) is not None:
            notes["class"] = [generator.config.classes[label] for label in labels.tolist()]
        for row, (seed, *pictures) in enumerate(zip(seeds, *kinds, strict=True)):
            for picture, path in zip(pictures, paths(seed, number), strict=True):
                if not path.exists():  # The user may have corrected it.
                    save_png(picture, path, {name: own[row] for name, own in notes.items()})

    numbers = range(len(settings) or 1)
    missing = [seed for seed in seeds if not all(path.exists() for number in numbers for path in paths(seed, number))]
    with background_writes() as submit, progress_bar("Generating", len(missing) * len(numbers)) as bar:
        for batch in in_batches(missing, batch_size):
            own = map_seeds(generator, batch, truncation)
            for number in numbers:
                w = controller.apply(own, settings[number], batch) if settings else own
                if segmenter is None:
                    submit(write, batch, number, render(generator, w, batch_size))
                else:
                    images, labels = render_with_masks(generator, segmenter, w)
                    submit(write, batch, number, images, map(mask_image, labels))
                bar.update(len(batch))


def _draw_settings(
    controller: Controller, settings: list[Setting], seeds: list[int], truncation: float, batch_size: int
) -> Image.Image:
    """A row for each seed. Where the settings take parts from examples, those stand on top (GAN-Control, Fig. 2)."""
    generator = controller.generator
    _check_size(generator, (len(seeds) + 1) * (len(settings) + 1), WIDE_TILE)
    w = map_seeds(generator, seeds, truncation)
    cells = torch.stack([controller.apply(w, setting, seeds) for setting in settings], dim=1)
    if all(len({*setting.examples.values()}) == 1 for setting in settings):
        examples = torch.cat([controller.example(next(iter(setting.examples.values()))) for setting in settings])
        return cross_table(*(render(generator, part, batch_size) for part in (w, examples, cells.flatten(0, 1))))
    images = render(generator, torch.cat([w[:, None], cells], dim=1).flatten(0, 1), batch_size)
    return titled_grid(images, ["original", *(setting.title.replace(" ", "\n") for setting in settings)], WIDE_TILE)


def _check_size(generator: Generator, tiles: int, min_tile: int = 64) -> None:
    require(
        tiles * max(generator.config.resolution, min_tile) ** 2 <= MAX_SHEET_PIXELS,
        f"this sheet would pass {MAX_SHEET_PIXELS:,} pixels; give fewer seeds",
    )


def _draw(
    generator: Generator,
    sheet: Sheet,
    seeds: list[int],
    truncation: float,
    steps: int,
    space: str,
    cut: int | None,
    batch_size: int,
) -> Image.Image:
    require(sheet == "grid" or len(seeds) >= 2, f"a sheet of {sheet} needs at least 2 seeds")
    require(steps >= 2, "an interpolation needs at least 2 steps")
    tiles = {"grid": len(seeds), "interpolation": len(seeds) * steps}.get(sheet, (len(seeds) // 2 + 2) ** 2)
    _check_size(generator, tiles)
    w = map_seeds(generator, seeds, truncation)
    if sheet == "grid":
        return grid(render(generator, w, batch_size))
    if sheet == "interpolation":
        ends = w if space == "w" else latents_for_seeds(seeds, generator.latent_shape).to(w)
        start, end = ends[:-1].repeat_interleave(steps, 0), ends[1:].repeat_interleave(steps, 0)
        t = torch.linspace(0, 1, steps).to(w).repeat(len(seeds) - 1)
        if space == "w":
            path = start.lerp(end, t[:, None, None])
        else:
            labels = seed_classes(generator, seeds)
            require(labels is None or len(labels.unique()) == 1, "a path in Z stays in one class; give `classes=` one")
            path = generator.map(slerp(start, end, t), truncation, None if labels is None else labels[0])
        return grid(render(generator, path, batch_size), columns=steps)

    positions = generator.style_count if sheet == "style_mixing" else generator.latent_shape[0]
    require(positions > 1, "this generator has no components to mix")
    cut = positions // 2 if cut is None else cut
    require(0 < cut < positions, f"cut must be from 1 to {positions - 1}")
    rows, columns = w.tensor_split([len(w) // 2])
    pairs = rows.repeat_interleave(len(columns), 0), columns.repeat(len(rows), 1, 1)
    mixed = mix_styles(*pairs, cut, positions) if sheet == "style_mixing" else mix_components(*pairs, cut)
    return cross_table(*(render(generator, part, batch_size) for part in (rows, columns, mixed)))
