"""`ganformer edit`."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.atomic import safe_name
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import read_table, write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.data.collection import ImageCollection
from ganformer.directions.fitting import directions_for
from ganformer.editing.editor import USUAL_TUNING, Changes, Editor
from ganformer.editing.pasting import Place
from ganformer.errors import require
from ganformer.figures.animations import Animation, save_animation, there_and_back
from ganformer.figures.sheets import WIDE_TILE, grid, save_png, titled_grid
from ganformer.latents.directions import Direction, neutralise
from ganformer.latents.layout import runs
from ganformer.latents.seeds import parse_numbers, parse_scales
from ganformer.networks.generator import Generator
from ganformer.progress import progress_bar
from ganformer.projection.framing import photo_aligner
from ganformer.projection.projector import Space
from ganformer.projection.results import Projections, load_projections
from ganformer.projection.store import Record
from ganformer.sampling.loading import load_generator
from ganformer.sampling.rendering import map_seeds

Face = tuple[str, Tensor, Record | None]  # A name, a latent [1, ...], and the projection that it comes from.


class Sweep(NamedTuple):
    """The edits of one face along one direction, or through the values that are set: each a title and a latent."""

    name: str
    edits: list[tuple[str, Tensor]]


def edit(
    *,
    ckpt_path: str,
    out: Path,
    direction: Sequence[str] = (),
    set: Sequence[str] = (),
    seeds: str | None = None,
    projections: Path | None = None,
    photos: Path | None = None,
    scales: str = "0,0.5,1",
    relative: bool = False,
    variation: float = 0.0,
    truncation: float = 1.0,
    controls: Path | None = None,
    extrapolate: bool = False,
    space: Space | None = None,
    tuning: int = USUAL_TUNING,
    paste: bool = False,
    changes: Changes,
    segmenter: Path | None = None,
    animation: Animation | None = None,
    device: str = "auto",
) -> None:
    """Set faces' attributes or move them along directions, and write each result and a strip of them.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write.
        direction: One or more folders from `ganformer direction`. Each is applied on its own.
        set: For a controlled model: values, grids, ranges and examples, as for `generate`. An example may also be one
            of the photos, as in pose=@anna.jpg.
        seeds: The faces to edit, such as 0-7, which is the default.
        projections: Or a folder from `ganformer project`.
        photos: Or a folder, zip or photo, which is first projected.
        scales: Positions on the direction: 0 is neutral, and 1 is the full attribute. 0:1:9 is nine even steps.
        relative: Take the scales as moves from where each face is, instead.
        variation: For an SVD direction, add this much of its singular components, drawn anew for each face.
        truncation: For seeds: below 1, faces are more typical.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        extrapolate: Allow values that training never saw.
        space: For photos: where to project them, as for `project`; by default parts for a controlled model, else w.
        tuning: For photos: steps that tune the generator to each, so that it keeps the person; 0 for none.
        paste: For photos: also write each edit put back into the whole photo, under pasted/.
        segmenter: For --overlay masks: the folder from `ganformer segment`, if it is not beside the checkpoint.
        animation: Also write each direction's scales, and the values of --set, as a moving picture.
        device: auto, cpu, cuda or cuda:N.
    """
    require(
        sum(source is not None for source in (seeds, projections, photos)) <= 1,
        "give only one of --seeds, --projections and --photos",
    )
    source = photos or projections
    changed = changes.mix is not None or bool(changes.move)
    require(
        direction or set or changed or changes.overlay or source,
        "give --set, values for a controlled model, or --direction",
    )
    require(direction or set or not animation, "an animation runs along `direction=`, or through the values of `set=`")
    require(photos or not paste, "`paste=` needs the photos themselves; give `photos=`")
    require(tuning >= 0, "tuning must not be negative")
    generator = load_generator(ckpt_path, device)
    amounts = parse_scales(scales)
    numbers = parse_numbers(seeds or "0-7")
    generator_hash = generator.fingerprint()
    directions = directions_for(generator, direction)
    require(
        not variation or all(len(one.variations) for one in directions),
        "only a direction fitted with --method svd has variations",
    )
    settings: dict[str, Any] = {
        "generator": generator_hash,
        "directions": [weights_hash({"step": one.step}) for one in directions],
        "scales": amounts,
    }
    editor = Editor(generator, controls, segmenter, extrapolate)
    controller = editor.controller
    controller.takes_photos = bool(source)
    chosen = controller.parse(set)
    settings |= editor.record(changes)
    settings |= controller.record(chosen) | {
        "relative": relative,
        "variation": variation,
        "truncation": truncation,
        "source": source and str(source.resolve()),
    }
    with (
        output_folder(out, "edits", settings),
        progress_bar("Editing", 0 if source else len(numbers), unit="face") as bar,
    ):
        projected = None
        aligner = None
        originals = ImageCollection(photos) if photos and paste else None
        if photos:
            projected = editor.project(photos, space, tuning, out / "projections")
            aligner = photo_aligner(generator, projected.settings["align"]) if paste else None
        elif projections:
            projected = load_projections(projections, generator)
        if projected is not None and (wanted := {name for one in chosen for name in one.examples.values()}):
            controller.examples |= {name: w for name, w, _ in _projected(projected, generator) if name in wanted}
        rows = []
        faces = _seeded(numbers, generator, truncation) if projected is None else _projected(projected, generator)
        for name, w, record in faces:
            tag = int(hashlib.sha256(ascii(name).encode()).hexdigest()[:8], 16)
            folder = Path(f"{safe_name(name)}-{tag:08x}" if source else name)
            own = editor.for_photo(record) if record else editor
            start = own.change(w, changes, truncation)
            sweeps = [_along(one, start, amounts, relative, variation, tag) for one in directions]
            if chosen:
                sweeps.append(Sweep("set", [(one.title, own.controller.apply(start, one, [name])) for one in chosen]))
            edits = [("original", w)]
            if changed and not sweeps:
                edits.append(("changed", start))
            edits += [one for sweep in sweeps for one in sweep.edits]
            titles = [title for title, _ in edits]
            images = np.concatenate([own.draw(one, changes.overlay) for _, one in edits])
            if animation:
                _animate(sweeps, images[1:], out / folder, animation)
            place = Place.find(originals.read(name), aligner) if originals else None
            for number, title, image in zip(itertools.count(), titles, images):
                rows.append((name, title, (folder / f"{number:02d}-{safe_name(_spelled(title))}.png").as_posix()))
                save_png(image, out / rows[-1][2])
                if place:
                    save_png(place.pasted(image), out / "pasted" / rows[-1][2])
            lines = [re.sub(r" (?=\S+=)", "\n", title) for title in titles]
            save_png(titled_grid(images, lines, WIDE_TILE), out / folder / "strip.png")
            bar.update()
        manifest, written = out / "manifest.csv", {file for *_, file in rows}
        earlier = (
            [row.values() for row in read_table(manifest) if row["file"] not in written] if manifest.exists() else []
        )
        write_table(manifest, ("face", "edit", "file"), [*map(list, earlier), *rows])
    print(f"{len(rows):,} images in {out}")


def _along(direction: Direction, w: Tensor, amounts: list[float], relative: bool, variation: float, seed: int) -> Sweep:
    draws = torch.randn(len(direction.variations), 1, 1, generator=torch.Generator().manual_seed(seed))
    extra = (variation * draws * direction.variations).sum(0).to(w)
    start = w if relative else neutralise(w, [direction])
    name = direction.attribute
    return Sweep(name, [(f"{name} {amount:g}", direction.move(start, amount) + amount * extra) for amount in amounts])


def _animate(sweeps: list[Sweep], images: np.ndarray, folder: Path, kind: Animation) -> None:
    """`images` has those of all the sweeps, in order."""
    for number, (sweep, own) in enumerate(zip(sweeps, runs(len(one.edits) for one in sweeps), strict=True), start=1):
        frames = there_and_back([grid(face[None]) for face in images[own]])
        save_animation(frames, folder / f"sweep{number}-{safe_name(sweep.name)}.{kind}")


def _spelled(title: str) -> str:
    """A safe name has no signs, and yaw=-20 must not read as yaw=20."""
    return re.sub(r"(?<=[= :])-(?=[0-9.])", "minus", title)


def _seeded(seeds: list[int], generator: Generator, truncation: float) -> Iterator[Face]:
    return ((f"seed{seed:06d}", map_seeds(generator, [seed], truncation), None) for seed in seeds)


def _projected(projections: Projections, generator: Generator) -> Iterator[Face]:
    return ((record["file"], record["w"][None].to(generator.device), record) for record in projections)
