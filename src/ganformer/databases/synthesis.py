"""`ganformer.synthesize`."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from ganformer.artifacts.fitted import require_own
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.control.controller import controller_for
from ganformer.databases.choosing import Chooser, group_probabilities
from ganformer.databases.data_card import repeated_images
from ganformer.databases.database import GROWING, Database
from ganformer.databases.drawn_faces import DrawnFaces
from ganformer.databases.faces import DatabaseFaces
from ganformer.databases.identities import Identities
from ganformer.databases.inspection import Inspector
from ganformer.databases.options import DatabaseOptions
from ganformer.databases.pictures import Pictures
from ganformer.databases.redrawing import Drawing
from ganformer.databases.repulsion import Repulsion
from ganformer.databases.selection import FAULTS, Selection, load_selection
from ganformer.databases.training_set import training_images
from ganformer.directions.fitting import DirectionChoice, directions_for
from ganformer.errors import require
from ganformer.latents.layout import IDENTITY, OTHER
from ganformer.latents.seeds import parse_scales
from ganformer.latents.settings import Setting
from ganformer.networks.generator import Generator
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor, has_gradients
from ganformer.predictors.presence import face_test, knows_only_toys
from ganformer.predictors.roles import load_attributes, load_predictor, usual_predictor
from ganformer.progress import report
from ganformer.sampling.ranks import ALONE, Ranks
from ganformer.scoring.real_faces import real_faces
from ganformer.scoring.real_images import RealImages
from ganformer.segmentation.files import load_segmenter
from ganformer.segmentation.segment import FittedSegmenter

SAVE_SECONDS = 20
USUAL_PUSHES = 10
SPREAD_WITHOUT_PARTS = 0.3
USUAL_OTHER_TRUNCATION = 0.6
MOST_REPEATED = 0.05


def synthesize(
    generator: Generator,
    directions: DirectionChoice | Sequence[DirectionChoice] = (),
    options: DatabaseOptions | None = None,
    *,
    out: str | Path | None = None,
    ranks: Ranks = ALONE,
    **changes: Any,
) -> Database:
    """Chooses distinct synthetic identities, each with a first face and its variations.

    Args:
        generator: From `load_generator`.
        directions: Results of `fit_direction`, or their folders. Faces are neutralised on all, and varied along each.
        options: A `DatabaseOptions`. Any of its fields can also be given as a keyword.
        out: If given, the database is written there as it grows, and a second call continues or enlarges it.
        ranks: The processes that share the work; they accept the same identities as one would.
    """
    options = with_changes(options or DatabaseOptions(), changes)
    generator = generator.of_classes(options.classes)
    toy = usual_predictor(generator.training_data, otherwise=None)
    faces = _faces(generator, directions, options)
    pictures = _pictures(generator, options, toy)
    recogniser = load_predictor("identity", options.identity or toy, generator.device)
    repulsion = _repulsion(faces, recogniser, options)
    classifier = _classifier(faces, options)
    cartoons = bool(toy) or knows_only_toys(recogniser)
    is_face = None if "face" in options.skip_checks else face_test(cartoons, generator.device)
    origin, images = training_images(options.training_set, generator.training_data, generator.config.resolution)
    settings = _settings(faces, pictures, options) | {
        "repel": repulsion and repulsion.steps,
        "balance": classifier and classifier.record.name,
        "groups": classifier and list(classifier.outputs),
        "recogniser": recogniser.record.name,
        "toy": bool(toy),
        "training_set": origin,
    }
    folder = None if out is None else Path(out).expanduser()
    own_folder = folder if ranks.first else None
    with output_folder(own_folder, "database", settings, GROWING) if own_folder else nullcontext():
        ranks.wait()
        real = None
        if images is not None:
            real = real_faces(RealImages(images, generator.device, ranks=ranks), recogniser, options.training_faces)
        elif ranks.first:
            report("No training set was named or found, so identities are not checked against one")
        inspector = Inspector(faces, recogniser, is_face, real)
        start: Any = _start(own_folder, inspector, options, pushed=repulsion is not None) if ranks.first else None
        selection, limits = ranks.from_first(start)
        _select(selection, Chooser(inspector, limits, repulsion, classifier, ranks), options, folder)
        database = Database(settings, faces, pictures, selection, limits, real, recogniser.record)
        if folder:
            database.write(folder, ranks)
    if ranks.first:
        _require_whole(database, f", and written to {folder}" if folder else "")
    return database


def _start(
    folder: Path | None, inspector: Inspector, options: DatabaseOptions, pushed: bool
) -> tuple[Selection, dict[str, Any]]:
    """What the folder holds, with the limits that are stored there; or else an empty selection."""
    if stored := folder and load_selection(folder):
        return stored
    selection = Selection(inspector.embeddings(1)[:0])
    if pushed:
        selection.shifts = torch.zeros(0, int(inspector.faces.identity_mask.sum()), dtype=torch.float16)
    return selection, inspector.limits(options)


def _select(selection: Selection, chooser: Chooser, options: DatabaseOptions, folder: Path | None) -> None:
    ranks = chooser.ranks
    saved_at = time.monotonic()

    def save_now_and_then() -> None:
        nonlocal saved_at
        if folder and ranks.first and time.monotonic() - saved_at > SAVE_SECONDS:
            selection.save(folder, chooser.limits)
            saved_at = time.monotonic()

    selection.make_room(options.identities)
    chooser.choose(selection, options.patience, save_now_and_then)
    if options.images is not None:
        selection.make_room_for_images(options.images)
        Drawing(selection, chooser.inspector, chooser.limits, folder).fill(ranks, save_now_and_then)
    if folder and ranks.first:
        selection.save(folder, chooser.limits)


def _require_whole(database: Database, kept: str) -> None:
    selection = database.selection
    require(
        selection.complete,
        f"the generator ran out of identities: {len(database):,} of {selection.wanted:,} were found{kept}; "
        + _remedy(selection),
    )
    repeated = repeated_images(selection)
    images = len(database) * len(database.variations)
    require(
        repeated <= MOST_REPEATED * images,
        f"{images:,} images were made{kept}, but {repeated:,} only repeat their identity's first face, "
        "since no other passed the checks; set values that change who a face is less, or see `skip_checks=`",
    )


def _remedy(selection: Selection) -> str:
    """For the commonest cause of rejection."""
    advice = {
        "faceless": "show no face; `skip_checks=` face keeps them",
        "mismatched": "have a variation that is another person; vary less, or refine the direction with a guide",
        "too_real": "are too close to a training face",
        "surplus": "are of a group that has its share; the generator hardly draws one of the others",
    }
    counts = {advice[fault]: getattr(selection, fault) for fault in (*FAULTS, "surplus")}
    alike = selection.tried - len(selection.accepted) - sum(counts.values())
    counts["are too like an earlier one; a lower `fmr=` accepts more"] = alike
    cause = max(counts, key=counts.__getitem__)
    return f"{counts[cause]:,} of {selection.tried:,} candidates {cause}"


def _faces(
    generator: Generator, directions: DirectionChoice | Sequence[DirectionChoice], options: DatabaseOptions
) -> DatabaseFaces:
    lines = directions_for(generator, directions)
    controller = controller_for(generator, options.controls, options.extrapolate)
    references = controller.parse(options.neutral) or [Setting("")]
    varied = controller.parse(options.set)
    require(len(references) == 1, "`neutral=` takes one value or range for each name")
    require(all(IDENTITY not in one.replaced_parts for one in references + varied), "a database cannot set identity")
    scales = parse_scales(options.scales) if isinstance(options.scales, str) else list(map(float, options.scales))
    faces = DatabaseFaces(controller, references[0], varied, lines, scales, options.seed, options.truncation)
    if options.images is None:
        return faces
    parts = generator.config.parts
    require(parts or not options.keep, "this generator has no parts to `keep=`")
    kept = torch.zeros(generator.latent_shape, dtype=torch.bool, device=generator.device)
    if parts:
        kept = generator.config.layout.mask([*options.keep, *parts.keys() & {IDENTITY}], generator.device)
    usual_spread = 1.0 if IDENTITY in parts else SPREAD_WITHOUT_PARTS
    spread = usual_spread if options.spread is None else options.spread
    require(spread < 1 or IDENTITY in parts, "this generator has no identity part, so `spread=` must be under 1")
    other_truncation = options.other_truncation
    if other_truncation is None:
        other_truncation = USUAL_OTHER_TRUNCATION if {IDENTITY, OTHER} <= parts.keys() else 1
    require(other_truncation == 1 or OTHER in parts, "`other_truncation=` needs a generator with a part named other")
    return DrawnFaces(**vars(faces), images=options.images, spread=spread, kept=kept, other_truncation=other_truncation)


def _pictures(generator: Generator, options: DatabaseOptions, toy: str | None) -> Pictures:
    pictures = Pictures(generator)
    if isinstance(options.segmenter, FittedSegmenter):
        require_own("this segmenter", options.segmenter.settings["generator"], generator.fingerprint())
        pictures.segmenter = options.segmenter.segmenter
    elif options.masks or options.segmenter:
        pictures.segmenter = load_segmenter(generator, options.segmenter)
    if options.arcface:
        pictures.landmarks = load_predictor("landmarks", toy, generator.device)
    return pictures


def _repulsion(faces: DatabaseFaces, recogniser: Predictor, options: DatabaseOptions) -> Repulsion | None:
    if options.repel == 0 or (options.repel is None and options.images is None):
        return None
    if has_gradients(recogniser, faces.generator.device):
        return Repulsion(faces, recogniser, options.repel or USUAL_PUSHES)
    require(options.repel is None, f"{recogniser.record.name} has no gradients, which `repel=` needs")
    return None


def _classifier(faces: DatabaseFaces, options: DatabaseOptions) -> Predictor | None:
    if options.balance is None:
        return None
    classifier = load_attributes(options.balance, faces.generator.device)
    group_probabilities(classifier, faces.generator, faces.neutral(Identities([0])))  # Refused before any work.
    return classifier


def _settings(faces: DatabaseFaces, pictures: Pictures, options: DatabaseOptions) -> dict[str, Any]:
    plain = ("identities", "images", "seed", "truncation", "fmr", "threshold", "patience", "training_faces")
    settings = {name: getattr(options, name) for name in plain} | {
        "generator": faces.generator.fingerprint(),
        "directions": [weights_hash({"step": direction.step}) for direction in faces.directions],
        "folders": pictures.folders,
        "segmenter": None if pictures.segmenter is None else weights_hash(pictures.segmenter.state_dict()),
        "resolution": faces.generator.config.resolution,
        "align": faces.generator.framing,
        "skip_checks": sorted({*options.skip_checks}) or None,
        "classes": faces.generator.chosen_classes,
        "set": list(options.set) or None,
        "neutral": list(options.neutral) or None,
        "controls": faces.controller.record([faces.reference, *faces.settings])["controls"],
    }
    if isinstance(faces, DrawnFaces):
        drawing = {"spread": faces.spread, "other_truncation": faces.other_truncation, "keep": sorted({*options.keep})}
        return settings | drawing | {"scales": faces.scales}
    return settings | {"variations": faces.variations}
