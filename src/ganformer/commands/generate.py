"""`ganformer generate`."""

import hashlib
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import torch
from PIL import Image

from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.errors import require, require_positive
from ganformer.figures.sheets import cross_table, grid, save_png
from ganformer.inference.loading import load_generator
from ganformer.inference.sampling import default_batch_size, map_seeds, render, seed_batches
from ganformer.latents.mixing import mix_components, mix_styles, slerp
from ganformer.latents.seeds import latents_for_seeds, parse_numbers
from ganformer.networks.generator import Generator
from ganformer.progress import progress_bar

Sheet = Literal["grid", "interpolation", "style_mixing", "component_mixing"]
MAX_SHEET_PIXELS = 2**28


def generate(
    *,
    ckpt_path: str,
    out: Path,
    seeds: str = "0-63",
    truncation: float = 1.0,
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
        sheet: Instead of single images: a grid, a row from each seed to the next, or a table that mixes each seed
            of the first half (rows) with each of the second (columns).
        steps: Images in a row of the interpolation.
        space: Where to interpolate: straight in W, or along the sphere in Z.
        cut: In a mixing table, the styles or components before this one come from the row; by default half.
        batch_size: Images made at once; it does not change them.
        device: auto, cpu, cuda or cuda:N.
    """
    numbers = parse_numbers(seeds)
    require_positive(batch_size=1 if batch_size is None else batch_size)
    require(math.isfinite(truncation), "truncation must be a number")
    generator = load_generator(ckpt_path, device)
    batch_size = batch_size or default_batch_size(generator)
    picture = None if sheet is None else _draw(generator, sheet, numbers, truncation, steps, space, cut, batch_size)
    with output_folder(
        out, "generated images", {"generator": weights_hash(generator.state_dict()), "truncation": truncation}
    ):
        if picture is None:
            _write_images(generator, numbers, truncation, batch_size, out)
            print(f"{len(numbers):,} images in {out}")
        else:
            tag = hashlib.sha256(repr((numbers, steps, space, cut)).encode()).hexdigest()[:6]
            save_png(picture, out / f"{sheet}-{tag}.png")
            print(out / f"{sheet}-{tag}.png")


def _write_images(generator: Generator, seeds: list[int], truncation: float, batch_size: int, out: Path) -> None:
    def path(seed: int) -> Path:
        return out / f"seed{seed:06d}.png"

    missing = [seed for seed in seeds if not path(seed).exists()]
    with ThreadPoolExecutor() as pool, progress_bar("Generating", len(missing)) as bar:
        writing: Iterable[None] = ()
        for batch in seed_batches(missing, batch_size):
            images = render(generator, map_seeds(generator, batch, truncation), batch_size)
            list(writing)  # One batch is written while the next is drawn, and no more pile up.
            writing = pool.map(save_png, images, map(path, batch))
            bar.update(len(batch))
        list(writing)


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
    require(
        tiles * max(generator.config.resolution, 64) ** 2 <= MAX_SHEET_PIXELS,
        f"this sheet would pass {MAX_SHEET_PIXELS:,} pixels; give fewer seeds",
    )
    w = map_seeds(generator, seeds, truncation)
    if sheet == "grid":
        return grid(render(generator, w, batch_size))
    if sheet == "interpolation":
        ends = w if space == "w" else latents_for_seeds(seeds, generator.latent_shape).to(w)
        start, end = ends[:-1].repeat_interleave(steps, 0), ends[1:].repeat_interleave(steps, 0)
        t = torch.linspace(0, 1, steps).to(w).repeat(len(seeds) - 1)
        path = start.lerp(end, t[:, None, None]) if space == "w" else generator.map(slerp(start, end, t), truncation)
        return grid(render(generator, path, batch_size), columns=steps)

    positions = generator.style_count if sheet == "style_mixing" else generator.latent_shape[0]
    require(positions > 1, "this generator has no components to mix")
    cut = positions // 2 if cut is None else cut
    require(0 < cut < positions, f"cut must be from 1 to {positions - 1}")
    rows, columns = w.tensor_split([len(w) // 2])
    pairs = rows.repeat_interleave(len(columns), 0), columns.repeat(len(rows), 1, 1)
    mixed = mix_styles(*pairs, cut, positions) if sheet == "style_mixing" else mix_components(*pairs, cut)
    return cross_table(*(render(generator, part, batch_size) for part in (rows, columns, mixed)))
