"""`ganformer generate`."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ganformer.artifacts.background import background_writes
from ganformer.artifacts.folders import claim_folder, output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.editing.editor import Changes, Editor
from ganformer.editing.sheets import PathSpace, SeededFaces, Sheet
from ganformer.errors import require, require_positive
from ganformer.figures.animations import Animation, save_animation
from ganformer.figures.sheets import save_png
from ganformer.imaging.parse_labels import mask_image
from ganformer.latents.seeds import parse_numbers
from ganformer.latents.settings import Setting
from ganformer.networks.segmenter import Segmenter
from ganformer.progress import progress_bar
from ganformer.sampling.batches import default_batch_size, in_batches
from ganformer.sampling.loading import load_generator
from ganformer.sampling.rendering import render_with_masks, seed_classes

KIND = "generated images"
STEPS_IN_A_ROW, STEPS_IN_MOTION, MAX_STEPS = 8, 20, 100_000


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
    animation: Animation | None = None,
    steps: int | None = None,
    space: PathSpace = "w",
    changes: Changes,
    batch_size: int | None = None,
    device: str = "auto",
) -> None:
    """Write one PNG for each seed, or one sheet or animation of them all.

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
        animation: Instead of single images, one moving picture: of the seeds through the values of --set, or
            without those, from each seed to the next.
        steps: Images from one seed to the next; by default 8 in a sheet, and 20 in an animation.
        space: Where to interpolate: straight in W, or along the sphere in Z.
        batch_size: Images made at once; it does not change them.
        device: auto, cpu, cuda or cuda:N.
    """
    numbers = parse_numbers(seeds)
    require_positive(batch_size=batch_size)
    require(math.isfinite(truncation), "truncation must be a number")
    if steps is None:
        steps = STEPS_IN_MOTION if animation else STEPS_IN_A_ROW
    require(2 <= steps <= MAX_STEPS, f"an interpolation needs from 2 to {MAX_STEPS:,} steps")
    require(not (sheet and animation), "give only one of `sheet=` and `animation=`")
    with_masks = masks or (segmenter and not changes.overlay)
    require(not (with_masks and (sheet or animation)), "masks are written for single images, not for sheets")
    require(not (with_masks and changes.overlay), "give only one of `masks=` and `overlay=`")
    generator = load_generator(ckpt_path, device).of_classes(classes)
    editor = Editor(generator, controls, segmenter, extrapolate)
    faces = SeededFaces(editor, numbers, truncation, changes, batch_size or default_batch_size(generator))
    settings = editor.controller.parse(set)
    require(not settings or sheet in (None, "grid"), "--set goes with single images, or with --sheet grid")
    record = {"generator": generator.fingerprint(), "truncation": truncation, "classes": generator.chosen_classes}
    record |= editor.record(changes)
    own_record = editor.controller.record(settings)
    tag = hashlib.sha256(repr((numbers, steps, space, changes.cut, own_record)).encode()).hexdigest()[:6]
    if animation:
        frames = faces.sweep(settings) if settings else faces.round_trip(steps, space)
        path = out / f"{'sweep' if settings else 'interpolation'}-{tag}.{animation}"
        with output_folder(out, KIND, record):
            save_animation(frames, path)
        print(path)
    elif sheet:
        picture = _sheet(faces, sheet, settings, steps, space)
        path = out / f"{sheet}-{tag}.png"
        with output_folder(out, KIND, record):
            save_png(picture, path)
        print(path)
    else:
        masker = editor.segmenter if with_masks else None
        with output_folder(out, KIND, record | own_record):
            _write_images(faces, settings, masker, out)
        print(f"{len(numbers) * (len(settings) or 1):,} images in {out}")


def _sheet(faces: SeededFaces, sheet: Sheet, settings: list[Setting], steps: int, space: PathSpace) -> Image.Image:
    if sheet == "grid":
        return faces.settings_table(settings) if settings else faces.grid()
    if sheet == "interpolation":
        return faces.interpolation(steps, space)
    return faces.mixing_table(sheet)


def _write_images(faces: SeededFaces, settings: list[Setting], segmenter: Segmenter | None, out: Path) -> None:
    controller = faces.editor.controller
    generator = controller.generator
    folders = [out]
    if segmenter is not None:
        folders.append(out / "masks")
        claim_folder(out / "masks", KIND, {"segmenter": weights_hash(segmenter.state_dict())})
    if settings:
        write_table(out / "settings.csv", ("number", "setting"), enumerate(one.title for one in settings))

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
    missing = [
        seed for seed in faces.seeds if not all(path.exists() for number in numbers for path in paths(seed, number))
    ]
    with background_writes() as submit, progress_bar("Generating", len(missing) * len(numbers)) as bar:
        for batch in in_batches(missing, faces.batch_size):
            own = faces.latents(batch)
            for number in numbers:
                w = controller.apply(own, settings[number], batch) if settings else own
                if segmenter is None:
                    submit(write, batch, number, faces.draw(w))
                else:
                    images, labels = render_with_masks(generator, segmenter, w)
                    submit(write, batch, number, images, map(mask_image, labels))
                bar.update(len(batch))
