"""`ganformer.audit`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.folders import check_folder
from ganformer.auditing.appearance import Appearance, thumbnails
from ganformer.auditing.page import audit_page, numbered
from ganformer.auditing.recognition import AXIS, WORKING_RATE, Recognition
from ganformer.auditing.subject import FOREIGN_RESOLUTION, Readings, Subject, open_subject
from ganformer.data.image_sets import FileImages, ImageSet, is_at_hand
from ganformer.data.memory import Photos
from ganformer.databases.database import Database
from ganformer.databases.training_set import training_images
from ganformer.errors import require, require_positive, with_flags
from ganformer.figures.curves import det_curves
from ganformer.figures.latent_space import histograms
from ganformer.figures.results import Results
from ganformer.figures.sheets import grid
from ganformer.metrics.verification import error_rates
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor
from ganformer.predictors.presence import require_suited
from ganformer.predictors.roles import PredictorChoice, as_list, load_attributes, load_predictor
from ganformer.progress import report
from ganformer.sampling.devices import choose_device
from ganformer.scoring.real_faces import RealFaces, real_faces
from ganformer.scoring.real_images import RealImages

EXAMPLE_IDENTITIES, EXAMPLE_IMAGES = 8, 12


@dataclass
class AuditOptions:
    """Who judges, and against which real faces.

    Args:
        identity: One or more recognisers; by default toy for toy faces, and otherwise edgeface. One that took no part
            in making the database is the fairer judge.
        attributes: Predictors of pose, age, smile or groups, for variety, set values, and errors by group.
        reference: Real identities, with several photos each, whose figures stand beside the database's.
        training_set: The faces to look for; by default those that `synthesize` used; or none.
        training_faces: Use only this many of them; by default as many as `synthesize` did.
        device: auto, cpu, cuda or cuda:N. A database in memory is judged where its generator is.
    """

    identity: Sequence[PredictorChoice] = ()
    attributes: Sequence[PredictorChoice] = ()
    reference: Photos | None = None
    training_set: Photos | None = None
    training_faces: int | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        require_positive(training_faces=self.training_faces)
        self.identity = as_list(self.identity)
        self.attributes = as_list(self.attributes)


class Audit(Results):
    """The tables `duplicates`, `leakage` and `errors`, and pictures of the scores.

    `summary` has the first recogniser's figures; and "recognisers", "appearance" and any "reference" in full.
    """

    kind = "audit"

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_text(folder / "audit.json", json.dumps(self.summary, indent=2))
        write_text(folder / "audit.html", audit_page(self, folder))


@dataclass
class _Judged:
    """One set of faces, as all the judges see it."""

    readings: Readings
    appearance: Appearance
    recognitions: list[Recognition]

    @property
    def size(self) -> dict[str, Any]:
        return {"identities": len(self.readings.names), "images": len(self.readings.files)}


def audit(
    database: Database | Photos, options: AuditOptions | None = None, *, out: str | Path | None = None, **changes: Any
) -> Audit:
    """Measures how well a database's identities hold together, vary, stay apart, and keep away from the training set.

    Args:
        database: From `synthesize`, or its folder; any folder or zip with one subfolder for each identity; or a dict
            of images named IDENTITY/PICTURE.
        options: An `AuditOptions`. Any of its fields can also be given as a keyword.
        out: If given, this folder is checked before the work starts, and the result is saved there.
    """
    options = with_changes(options or AuditOptions(), changes)
    subject = open_subject(database)
    reference = None if options.reference is None else open_subject(options.reference)
    made = subject.made
    device = database.faces.generator.device if isinstance(database, Database) else choose_device(options.device)
    usual = "toy" if made.get("toy") else None
    choices: Sequence[PredictorChoice | None] = options.identity or [usual]
    recognisers = [load_predictor("identity", name, device) for name in choices]
    predictors = [load_attributes(name, device) for name in options.attributes]
    names = [recogniser.record.name for recogniser in recognisers]
    require(len(set(names)) == len(names), f"two recognisers have one name: {', '.join(names)}")
    origin, training = _training_set(subject, options)
    limit = options.training_faces or made.get("training_faces")
    settings = {
        "database": subject.origin,
        "recogniser": ", ".join(names),
        "attributes": [predictor.record.name for predictor in predictors] or None,
        "reference": reference and reference.origin,
        "training_set": origin or "none",
        "training_faces": limit,
    }
    result = Audit(settings)
    if out is not None:
        check_folder(Path(out).expanduser(), result.kind, result.settings)
    if (chooser := made.get("recogniser")) in names:
        report(with_flags(f"{chooser} also chose the identities, so it flatters them; `identity=` names another"))
    if training is None:
        report("No training set was named or found, so leakage is not measured")

    own = _judge(subject, recognisers, predictors, device)
    beside = None if reference is None else _judge(reference, recognisers, predictors, device)
    figures, real_figures = {}, {}
    for judge, (name, recogniser) in enumerate(zip(names, recognisers, strict=True)):
        real = None if training is None else real_faces(RealImages(training, device), recogniser, limit)
        figures[name], real_figures[name] = _add_recogniser(result, judge, own, beside, real)
        figures[name]["recogniser_also_selected"] = made.get("recogniser") == name
    appearance = own.appearance.figures() | _errors_of_set_values(subject, own)
    result.summary = {"recogniser": names[0], **own.size, **figures[names[0]]}
    result.summary |= {"recognisers": figures, "appearance": appearance}
    if beside:
        result.summary["reference"] = beside.size | {"recognisers": real_figures}
        result.summary["reference"]["appearance"] = beside.appearance.figures()
    if made:  # Any other set may show real people.
        examples = subject.examples(own.readings, EXAMPLE_IDENTITIES, EXAMPLE_IMAGES)
        result.pictures["examples"] = grid(examples.reshape(-1, *examples.shape[2:]), examples.shape[1])
    if out is not None:
        result.save(out)
    return result


def _training_set(subject: Subject, options: AuditOptions) -> tuple[str | None, ImageSet | None]:
    made, faces = subject.made, subject.faces
    if isinstance(faces, Database) and faces.real is not None and options.training_set is None:
        return made["training_set"], faces.real.images
    usual = made.get("training_set") if is_at_hand(made.get("training_set")) else None
    return training_images(options.training_set, usual, made.get("resolution", FOREIGN_RESOLUTION))


def _judge(
    subject: Subject, recognisers: Sequence[Predictor], predictors: Sequence[Predictor], device: torch.device
) -> _Judged:
    if isinstance(subject.faces, FileImages) and not subject.made:
        for recogniser in recognisers:
            require_suited(recogniser, subject.faces)
    readings = subject.read([thumbnails, *recognisers, *predictors], device)
    tiles, *values = readings.values
    embeddings, attributes = values[: len(recognisers)], values[len(recognisers) :]
    named = [(predictor.outputs, own) for predictor, own in zip(predictors, attributes, strict=True)]
    recognitions = [Recognition(own, readings.people, readings.names) for own in embeddings]
    return _Judged(readings, Appearance(tiles, named, readings.people), recognitions)


def _add_recogniser(
    result: Audit, judge: int, database: _Judged, reference: _Judged | None, real: RealFaces | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Adds its tables and pictures, and returns its figures for the database and for any reference."""
    own = database.recognitions[judge]
    beside = reference and reference.recognitions[judge]
    threshold = beside.threshold() if beside else None
    if threshold is None and real is not None:
        threshold = real.match_threshold(WORKING_RATE)
    duplicates, twins = own.duplicates(real)
    result.tables[numbered("duplicates", judge)] = ("identity", "nearest_identity", "score"), twins
    figures = own.error_rates(threshold) | duplicates
    if real is not None:
        figures |= own.add_leakage(result, numbered("leakage", judge), real)
    if (working := own.threshold() if threshold is None else threshold) is not None:
        rows = own.errors_within(database.appearance.groups(), working)
        result.tables[numbered("errors", judge)] = ("group", "images", "fnmr", "fmr"), rows
    _add_pictures(result, judge, {"database": own} | ({"reference": beside} if beside else {}))
    return figures, beside.error_rates(threshold) | beside.duplicates(real)[0] if beside else {}


def _add_pictures(result: Audit, judge: int, sets: dict[str, Recognition]) -> None:
    series = {
        f"{name}, {kind}": scores
        for name, own in sets.items()
        for kind, scores in zip(("mated", "non-mated"), own.scores, strict=True)
        if len(scores)
    }
    result.pictures[numbered("scores", judge)] = histograms(series, AXIS)
    if curves := {name: error_rates(*own.scores) for name, own in sets.items() if len(own.scores[0])}:
        result.pictures[numbered("det", judge)] = det_curves(curves)


def _errors_of_set_values(subject: Subject, judged: _Judged) -> dict[str, float | None]:
    """The mean absolute difference between what was set and what a predictor reads."""
    read = judged.appearance.attributes()
    figures = {}
    for name, asked in subject.asked_values(judged.readings.files, list(read)).items():
        error = (read[name] - asked).abs().nanmean()
        figures[f"{name}_error_from_set_value"] = None if error.isnan() else float(error)
    return figures
