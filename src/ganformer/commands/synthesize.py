"""`ganformer synthesize`."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric

from ganformer.artifacts import databases
from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import load_tensors, save_tensors, weights_hash
from ganformer.commands.data_card import data_card
from ganformer.errors import require, require_positive
from ganformer.inference.control_files import save_controls
from ganformer.inference.controller import controller_for
from ganformer.inference.databases import DatabaseFaces
from ganformer.inference.devices import choose_device
from ganformer.inference.loading import is_at_hand, load_generator, training_data
from ganformer.inference.real_faces import RealFaces, real_faces
from ganformer.inference.sampling import judge_latents
from ganformer.inference.segmenter_files import load_segmenter
from ganformer.inference.selection import Selection
from ganformer.latents.directions import load_direction
from ganformer.latents.layout import IDENTITY
from ganformer.latents.seeds import MAX_SEED, parse_scales
from ganformer.latents.settings import Setting
from ganformer.lightning_modules.ranks import join_shares
from ganformer.metrics.verification import nearest, pair_scores, threshold_at
from ganformer.predictors.base import Predictor
from ganformer.predictors.roles import load_predictor
from ganformer.progress import progress_bar, report

BLOCK, SHARD = 64, 128  # Candidates embedded at once, and identities in one file of latents.
MAX_IDENTITIES = 1_000_000
THRESHOLD_FACES = 1024
SAVE_SECONDS = 20


def synthesize(
    *,
    ckpt_path: str,
    out: Path,
    direction: Sequence[str] = (),
    set: Sequence[str] = (),
    neutral: Sequence[str] = (),
    controls: Path | None = None,
    extrapolate: bool = False,
    identities: int = 100,
    scales: str = "0.5,1",
    identity: str | None = None,
    fmr: float = 0.001,
    threshold: float | None = None,
    training_set: str | None = None,
    training_faces: int | None = None,
    masks: bool = False,
    segmenter: Path | None = None,
    arcface: bool = False,
    truncation: float = 1.0,
    seed: int = 0,
    patience: int = 2000,
    device: str = "auto",
    devices: int = 1,
) -> None:
    """Write a database of distinct synthetic identities, each neutral and varied. A rerun continues where it stopped.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write.
        direction: Folders from `ganformer direction`. Faces are neutralised on all, and varied along each.
        set: For a controlled model: values, grids and ranges, as for `generate`. Each combination is a variation.
        neutral: The values of each identity's first image, such as smile=0 yaw=0, which its variations start from.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        extrapolate: Allow values that training never saw.
        identities: How many are wanted.
        scales: The variations along each direction.
        identity: The recogniser; by default toy for toy faces, and otherwise arcface.
        fmr: Two identities must not match at this false match rate, measured on the training set if it is at hand
            and otherwise on generated faces. A lower rate is more lenient, and leaves room for more identities.
        threshold: The cosine above which two faces are one person, instead of a rate.
        training_set: The faces to stay away from; by default the checkpoint's own, if they are still there; or none.
        training_faces: Use only this many of them.
        masks: Also write parse masks.
        segmenter: The folder from `ganformer segment`, if it is not the one beside the checkpoint.
        arcface: Also write 112 px crops, aligned to the ArcFace template.
        truncation: Below 1, faces are more typical and less varied.
        seed: Decides the candidates and the pair lists.
        patience: Stop when this many candidates in a row are rejected.
        device: auto, cpu or cuda.
        devices: Processes to share the work; they accept the same identities as one would.
    """
    require_positive(
        identities=identities,
        patience=patience,
        devices=devices,
        training_faces=training_faces,
    )
    require(identities <= MAX_IDENTITIES, f"at most {MAX_IDENTITIES:,} identities can be made at once")
    require(0 < fmr < 1 and 0 <= seed <= MAX_SEED, f"fmr must be between 0 and 1, and seed from 0 to {MAX_SEED}")
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    fabric = Fabric(accelerator=choose_device(device).type, devices=devices)
    generator = load_generator(ckpt_path)
    generator_hash, own_data = weights_hash(generator.state_dict()), training_data(ckpt_path)
    directions = [load_direction(path, generator_hash) for path in direction]
    toy = "toy" if own_data == "toy" else None
    recogniser = load_predictor("identity", identity or toy)
    masker = load_segmenter(ckpt_path, generator, segmenter) if masks or segmenter else None
    landmarks = load_predictor("landmarks", toy) if arcface else None
    controller = controller_for(generator, ckpt_path, controls, extrapolate)
    references, varied = controller.parse(neutral) or [Setting("")], controller.parse(set)
    require(len(references) == 1, "--neutral takes one value or range for each name")
    require(all(IDENTITY not in one.examples for one in references + varied), "a database cannot set identity")
    amounts = parse_scales(scales)
    faces = DatabaseFaces(controller, references[0], varied, directions, amounts, seed, truncation, masker, landmarks)
    data = None if training_set == "none" else training_set or own_data
    require(data is None or is_at_hand(data), f"{data} does not exist")
    data = data if data in (None, "toy") else str(Path(str(data)).resolve())
    settings = {
        "generator": generator_hash, "directions": [weights_hash({"step": one.step}) for one in directions],
        "variations": faces.variations, "identities": identities, "seed": seed, "truncation": truncation,
        "recogniser": recogniser.record.name, "fmr": fmr, "threshold": threshold, "patience": patience,
        "toy": bool(toy),
        "training_set": data, "training_faces": training_faces, "folders": faces.folders,
        "segmenter": None if masker is None else weights_hash(masker.state_dict()),
        "resolution": generator.config.resolution, "set": list(set) or None, "neutral": list(neutral) or None,
        "controls": controller.record(references + varied)["controls"],
    }  # fmt: skip

    with output_folder(out, "database", settings) if fabric.is_global_zero else nullcontext():
        fabric.launch()
        for network in (recogniser, masker, landmarks):
            if network is not None:
                network.to(fabric.device)
        controller.to(fabric.device)
        with fabric.rank_zero_first():  # The others then find the embeddings in the cache.
            real = (
                real_faces(data, generator.config.resolution, recogniser, fabric.device, training_faces)
                if data
                else None
            )
        if real is None and fabric.is_global_zero:
            report("The training set is not at hand, so identities are not checked against it; --training_set names it")
        limits = fabric.broadcast(_limits(faces, recogniser, real, fmr, threshold) if fabric.is_global_zero else {})
        selection = _select(fabric, faces, recogniser, real, limits, identities, patience, out / "selection.pt")
        _render(fabric, faces, selection.accepted, generator_hash, out)
        fabric.barrier()
        if not fabric.is_global_zero:
            return
        for number, one in enumerate(directions, start=1):
            one.save(out / "directions", generator_hash, f"{number}.pt")
        if settings["controls"]:
            save_controls(controller.controls, generator, out)
        _write_lists(faces, selection, out)
        write_text(out / "README.md", data_card(settings, limits, selection, real, recogniser.record))
    found = len(selection.accepted)
    require(
        selection.complete,
        f"the generator ran out of distinct identities: {found:,} of {identities:,} were found, and written to {out}; "
        "a lower --fmr accepts more",
    )
    print(
        f"{found:,} identities with {len(faces.variations)} images each, from {selection.tried:,} candidates, in {out}"
    )


def _limits(
    faces: DatabaseFaces, recogniser: Predictor, real: RealFaces | None, fmr: float, threshold: float | None
) -> dict[str, Any]:
    basis = (
        "given"
        if threshold is not None
        else f"a false match rate of {fmr:g} among {'training' if real else 'generated'} faces"
    )
    if threshold is None and real is not None:
        threshold = real.match_threshold(fmr)
    elif threshold is None:
        embeddings = judge_latents(faces.generator, faces.neutral(range(THRESHOLD_FACES)), [recogniser])[0].cpu()
        threshold = threshold_at(pair_scores(embeddings, torch.arange(len(embeddings)))[1], fmr)
    return {"threshold": threshold, "basis": basis, "leak_threshold": None if real is None else real.leak_threshold()}


def _select(
    fabric: Fabric,
    faces: DatabaseFaces,
    recogniser: Predictor,
    real: RealFaces | None,
    limits: dict[str, Any],
    wanted: int,
    patience: int,
    path: Path,
) -> Selection:
    def examine(first: int) -> torch.Tensor:
        """A row for each candidate: its neutral face's embedding, then whether any of its faces is too real."""
        latents = faces.latents(range(first, first + BLOCK))[:, : 1 if real is None else None]
        embeddings = judge_latents(faces.generator, latents.flatten(0, 1), [recogniser])[0].cpu()
        leaks = torch.zeros(len(embeddings), dtype=torch.bool)
        if real is not None:
            leaks = nearest(embeddings, real.embeddings)[0] > limits["leak_threshold"]
        return torch.cat([embeddings[:: latents.shape[1]], leaks.view(BLOCK, -1).any(1, keepdim=True)], dim=1)

    def save() -> None:
        if fabric.is_global_zero:
            save_tensors(path, "database", {"selection": vars(selection), "limits": limits})

    stored = fabric.broadcast(
        load_tensors(path, "database", mapped=False) if fabric.is_global_zero and path.exists() else {}
    )
    limits |= stored.get("limits", {})
    if stored:
        selection = Selection(**stored["selection"])
    else:
        size = judge_latents(faces.generator, faces.neutral([0]), [recogniser])[0].shape[1]
        selection = Selection(torch.zeros(wanted, size))
    saved_at = time.monotonic()
    with progress_bar(
        "Choosing identities", wanted, fabric.is_global_zero, initial=len(selection.accepted), unit="id"
    ) as bar:
        while not (selection.complete or selection.exhausted(patience)):
            own = examine(selection.tried + BLOCK * fabric.global_rank)
            for block in join_shares(own, fabric.device).split(BLOCK):
                selection.offer(block[:, :-1], block[:, -1].bool(), limits["threshold"], patience)
            bar.update(len(selection.accepted) - bar.n)
            if time.monotonic() - saved_at > SAVE_SECONDS:
                save()
                saved_at = time.monotonic()
    save()
    return selection


def _render(fabric: Fabric, faces: DatabaseFaces, accepted: list[int], generator_hash: str, out: Path) -> None:
    """A shard's latents are written after its pictures, and so mark it as done."""
    starts = range(0, len(accepted), SHARD)[fabric.global_rank :: fabric.world_size]
    with progress_bar("Rendering", len(starts), fabric.is_global_zero, unit="shard") as bar:
        for start in starts:
            path = out / "latents" / f"{databases.identity_name(start)}.pt"
            if not path.exists():
                latents = faces.latents(accepted[start : start + SHARD])
                faces.write(latents, start, out)
                save_tensors(
                    path, "database", {"w": latents.cpu(), "first_identity": start, "generator": generator_hash}
                )
            bar.update()


def _write_lists(faces: DatabaseFaces, selection: Selection, out: Path) -> None:
    count, variations = len(selection.accepted), faces.variations
    folds = databases.fold_count(count)
    rows = (
        (
            f"images/{databases.image_name(identity, number)}",
            databases.identity_name(identity),
            *variation,
            identity % folds,
            candidate,
            *values,
        )
        for identity, candidate in enumerate(selection.accepted)
        for number, (variation, values) in enumerate(zip(variations, faces.values(candidate), strict=True))
    )
    columns = ("file", "identity", "attribute", "scale", "fold", "candidate", *faces.value_names)
    write_table(out / "manifest.csv", columns, rows)
    write_text(out / "pairs.txt", "\n".join(databases.pair_lines(count, len(variations), faces.seed)) + "\n")
