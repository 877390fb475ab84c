"""`ganformer project`, which is also `ganformer predict`."""

import itertools
import statistics
from contextlib import nullcontext
from dataclasses import asdict

import numpy as np
from pytorch_lightning.cli import LightningArgumentParser

from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.callbacks.projection_progress import ProjectionProgress
from ganformer.callbacks.signals import StopOnSigterm
from ganformer.commands.lightning_cli import BuildingCLI, early_options
from ganformer.datamodules.photos import PhotoData
from ganformer.errors import require
from ganformer.figures.sheets import save_png, titled_grid
from ganformer.lightning_modules.projection import Projection

# Short flags, for what everyone sets.
ALIASES = {
    "ckpt_path": "model.ckpt_path",
    "out": "model.out",
    "labels": "data.labels",
    "align": "model.align",
    "identity": "model.identity",
    "space": "model.method.space",
    "steps": "model.method.steps",
    "batch_size": "data.batch_size",
    "preset": "config",
}
SCORES = ("lpips", "mahalanobis", "similarity")
PAIRS_PER_SHEET = 32


class ProjectionCLI(BuildingCLI):
    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.usage = f"{parser.prog} IMAGES --ckpt_path CKPT --out DIR [--labels CSV] [-c thesis] [options]"
        parser.epilog = "Short forms: " + ", ".join(f"--{short} for --{full}" for short, full in ALIASES.items()) + "."
        parser.add_argument(
            "--task", choices=["projection"], default="projection", help="Marks a config as one for this command."
        )


def project(arguments: list[str]) -> None:
    """Find the latent of each photo in a folder or zip. The same command, run again, does only what is missing."""
    cli = _parse(arguments)
    module, data, trainer = cli.model, cli.datamodule, cli.trainer
    assert isinstance(module, Projection) and isinstance(data, PhotoData)
    out = module.store.folder
    require(
        not out.resolve().is_relative_to(data.files.path.resolve()), "--out must not be inside the folder of photos"
    )
    _ = data.labels, module.aligner  # A bad table or a missing detector shows before anything is written.
    settings = {
        "generator": module.generator_hash,
        "source": str(data.files.path.resolve()),
        "align": module.align,
        "identity": module.identity.record.name if module.identity else None,
        "seed": module.seed,
    } | {f"method.{name}": value for name, value in asdict(module.method).items()}
    with output_folder(out, "projections", settings) if trainer.is_global_zero else nullcontext():
        trainer.predict(module, datamodule=data, return_predictions=False)
        trainer.strategy.barrier()
        if trainer.is_global_zero:
            _summarise(module, data)


def _parse(arguments: list[str]) -> ProjectionCLI:
    def spelled_out(argument: str) -> str:
        name, equals, value = argument.partition("=")
        return f"--{ALIASES[name[2:]]}{equals}{value}" if name.startswith("--") and name[2:] in ALIASES else argument

    arguments = list(map(spelled_out, arguments))
    # Every flag here takes one value, so a word that follows no flag is the photos.
    for place, (before, word) in enumerate(itertools.pairwise(["", *arguments])):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before):
            arguments[place] = f"--data.path={word}"
            break
    early, flags = early_options(arguments)
    require(early.task in (None, "projection"), f"that config is for training a {early.task}, not for projection")
    options = [*(f"--config={path}" for path in early.config), *flags]
    return ProjectionCLI(
        Projection,
        PhotoData,
        "project",
        project.__doc__ or "",
        options,
        {"inference_mode": False, "callbacks": [ProjectionProgress(), StopOnSigterm()]},
    )


def _summarise(module: Projection, data: PhotoData) -> None:
    """Brings the records in line with today's photos and labels, and writes the manifest and sheets from them."""
    store, rows = module.store, []
    columns = list(dict.fromkeys(name for labels in data.labels.values() for name in labels))
    current = set(map(store.path, data.files.names))
    withdrawn = sum(path not in current for path in store.folder.glob("records/*.pt"))
    for page, start in enumerate(range(0, len(data.files), PAIRS_PER_SHEET), start=1):
        tiles = []
        for name in data.files.names[start : start + PAIRS_PER_SHEET]:
            record, labels = store.read(name), data.labels.get(name, {})
            require(record, f"{name} has no record; under DDP, --out must be a folder that all nodes share")
            assert record is not None
            if record["labels"] != labels:
                store.write(record | {"labels": labels})
            path = store.path(name).relative_to(store.folder).as_posix()
            rows.append((name, *map(labels.get, columns), *map(record.get, (*SCORES, "faces", "problem")), path))
            tiles += (
                [] if record["problem"] else [record[side].permute(1, 2, 0).numpy() for side in ("target", "result")]
            )
        if tiles:
            save_png(
                titled_grid(np.stack(tiles), ["photo", "projection"] * min(len(tiles) // 2, 4)),
                store.folder / f"sheets/{page:04d}.png",
            )
    header = ("file", *columns, *SCORES, "faces", "problem", "record")
    write_table(store.folder / "manifest.csv", header, rows)
    done = [row[len(columns) + 1 :] for row in rows if not row[-2]]
    require(done, f"none of the {len(rows)} photos could be projected")
    means = [
        f"{name} {statistics.fmean(values):.4g}"
        for name, values in zip(SCORES, zip(*done, strict=True), strict=False)
        if values[0] is not None
    ]
    print(f"{len(done):,} projections in {store.folder}; {len(rows) - len(done):,} skipped; mean {', '.join(means)}")
    if withdrawn:
        print(f"{withdrawn:,} records are of photos no longer in the source; the manifest leaves them out")
