"""`ganformer.fit_direction`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.fitted import require_own
from ganformer.artifacts.folders import check_folder
from ganformer.artifacts.tables import column_name
from ganformer.directions import study
from ganformer.directions.refinement import Refinement
from ganformer.errors import require
from ganformer.figures.curves import line_panels
from ganformer.figures.results import Results
from ganformer.latents.directions import Direction, FitMethod, fit_line, load_direction, require_working
from ganformer.latents.seeds import parse_numbers
from ganformer.networks.generator import Generator
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor
from ganformer.predictors.roles import (
    SMILE_NAMES,
    PredictorChoice,
    load_attribute,
    load_attributes,
    optional_predictor,
    usual_predictor,
    usual_recogniser,
)
from ganformer.projection.results import Projections
from ganformer.sampling.rendering import mapped_sample


@dataclass
class DirectionOptions:
    """How a direction is fitted and judged.

    For a generator of toy faces, all predictors default to toy; for one of aligned photos, to faces and steering.

    Args:
        base: The label of each pair's other photo.
        method: A linear SVM, or the thesis's SVD of the pairs' differences.
        predictor: Reads the attribute, to label or filter the faces and to calibrate the scale; or none.
        output: The predictor's output that does so, if it is not named like the attribute.
        judge: Reads it for the report; by default the same predictor. Another one makes a fairer test.
        identity: A recogniser, for the report; or none. One other than the guide makes a fairer test.
        others: A predictor of the attributes that should not drift, such as 3ddfa; or none.
        guide: A recogniser with gradients, whose identity the refinement keeps; or none.
        remove: Directions, such as one for pose, on which a face must keep its position.
        components: Move only these components, such as 0-3,16; the last is the global latent.
        refine: Steps of descent that make the direction change the picture as little as it can; 0 gives the
            published method.
        samples: Generated faces to label.
        faces: Unseen faces for the report.
        min_strength: Leave out a pair whose projections show less than this share of the photos' mean change.
        pair_fmr: Leave out a pair whose projections do not match at this false match rate; 1 keeps all.
    """

    base: str = "neutral"
    method: FitMethod = "svm"
    predictor: PredictorChoice | None = None
    output: str | None = None
    judge: PredictorChoice | None = None
    identity: PredictorChoice | None = None
    others: PredictorChoice | None = None
    guide: PredictorChoice | None = None
    remove: Sequence["DirectionChoice"] = ()
    components: str | Sequence[int] | None = None
    refine: int = 500
    samples: int = 4000
    faces: int = 500
    min_strength: float = 0.25
    pair_fmr: float = 0.01

    def __post_init__(self) -> None:
        enough = self.faces >= 2 and self.samples >= 16 and self.refine >= 0
        require(enough, "give at least 2 faces, 16 samples and 0 steps")
        require(0 < self.pair_fmr <= 1, "pair_fmr must be above 0 and at most 1")
        require(self.method in ("svm", "svd"), f"method must be svm or svd, not {self.method!r}")


@dataclass(kw_only=True)
class FittedDirection(Results):
    """A direction, and what it did to unseen faces. One whose verdict is `failed` is refused wherever it is used.

    Attributes:
        details: What the report says besides: the number of faces, the predictor's levels, and the judges' names.
    """

    kind = "direction report"
    direction: Direction = field(repr=False)
    details: dict[str, Any] = field(repr=False)

    def write(self, folder: Path) -> None:
        self.direction.save(folder, self.settings["generator"])
        super().write(folder)
        write_text(folder / "report.json", json.dumps(self.summary | self.details | self.settings, indent=2))


DirectionChoice = FittedDirection | str | Path


def directions_for(generator: Generator, choices: DirectionChoice | Sequence[DirectionChoice]) -> list[Direction]:
    """From results, files or folders. Each must belong to the generator, and must not have failed."""
    generator_hash = generator.fingerprint()
    directions = []
    for choice in [choices] if isinstance(choices, FittedDirection | str | Path) else choices:
        if isinstance(choice, FittedDirection):
            require_own(f"the {choice.direction.attribute} direction", choice.settings["generator"], generator_hash)
            directions.append(require_working(choice.direction, "this direction"))
        else:
            directions.append(load_direction(choice, generator_hash))
    return directions


def fit_direction(
    generator: Generator,
    attribute: str = "smile",
    projections: Projections | None = None,
    options: DirectionOptions | None = None,
    *,
    out: str | Path | None = None,
    **changes: Any,
) -> FittedDirection:
    """Fits a direction for an attribute, and judges it by what it does to unseen faces.

    Args:
        generator: From `load_generator`.
        attribute: A predictor's output, such as smile, yaw or age. With `projections`, an expression among their
            labels, or COLUMN=VALUE, such as pose=left.
        projections: Fit to these labelled pairs from `project`, not to generated faces.
        options: A `DirectionOptions`. Any of its fields can also be given as a keyword.
        out: If given, this folder is checked before the work starts, and the result is saved there.
    """
    options = with_changes(options or DirectionOptions(), changes)
    require(projections is not None or options.method == "svm", "the svd method needs pairs: give `projections=`")
    column, _, value = attribute.rpartition("=")
    value = value.strip().casefold()
    teacher, guide, judges = _predictors(generator, value, options)
    nuisances = directions_for(generator, options.remove)
    given = options.components or ()
    components = (parse_numbers(given, "components") if isinstance(given, str) else list(given)) or None
    settings = {
        "generator": generator.fingerprint(),
        "attribute": attribute,
        "base": options.base,
        "method": options.method,
        "components": components,
        "projections": None if projections is None else projections.origin,
        "removed": [other.attribute for other in nuisances],
        "predictor": _name(teacher),
        "refine": options.refine,
        "guide": _name(guide),
        "output": options.output,
        "judge": _name(judges["attribute"]) if options.judge else None,
    }
    if out is not None:
        check_folder(Path(out).expanduser(), FittedDirection.kind, settings)

    levels: study.Levels | None
    judged_levels: study.Levels | None
    if projections is None:
        require(teacher, "generated faces need a predictor to label them: give `predictor=`, or `projections=`")
        assert teacher is not None
        examples, levels = study.sampled_examples(generator, teacher, options.samples)
        judged_levels = levels
        counts = {"samples": options.samples, "used": 2 * len(examples.base)}
    else:
        projections.require_of(generator)
        targets = SMILE_NAMES if value in SMILE_NAMES else [value]
        labelled = column_name(column) or "expression"
        pairs = study.projected_pairs(list(projections), labelled, options.base.casefold(), targets)
        filters = options.min_strength, options.pair_fmr
        examples, levels, counts = study.filtered_examples(pairs, teacher, *filters, generator.device)
        smiles = teacher is not None and teacher.outputs[0] in SMILE_NAMES
        if smiles:  # Posed ones are often slight, and would turn few faces.
            levels = study.SMILE_LEVELS
        judged_levels = levels
        if options.judge and not smiles and judges["attribute"] is not None:
            judged_levels = study.photo_levels(pairs, judges["attribute"], generator.device)

    direction, confusion = fit_line(value, examples, mapped_sample(generator), options.method, components, nuisances)
    if teacher is not None and levels is not None:
        plan = Refinement(options.refine, guide, components, nuisances)
        direction = study.finish_direction(generator, direction, teacher, levels, plan)
    direction, judgement = study.judge_direction(generator, direction, judges, judged_levels, options.faces)

    accuracy = float(confusion.trace() / confusion.sum())
    used = {role: judge.record.name for role, judge in judges.items() if judge is not None}
    result = FittedDirection(
        settings=settings | {"counts": counts},
        summary={"verdict": direction.verdict, "accuracy": accuracy, **judgement.summary},
        pictures={"strips": study.draw_strips(generator, direction)},
        direction=direction,
        details={"faces": options.faces, "levels": judged_levels, "judges": used},
    )
    header = ("true", f"predicted {options.base}", f"predicted {value}")
    result.tables["confusion"] = header, [(options.base, *confusion[0]), (value, *confusion[1])]
    _add_curves(result, judgement.curves)
    if out is not None:
        result.save(out)
    return result


def _predictors(
    generator: Generator, value: str, options: DirectionOptions
) -> tuple[Predictor | None, Predictor | None, dict[str, Predictor | None]]:
    """The teacher, the guide, and the judges by their role."""
    usual = usual_predictor(generator.training_data, framing=generator.framing)
    device = generator.device

    def reader(choice: PredictorChoice) -> Predictor | None:
        return None if choice == "none" else load_attribute(options.output or value, choice, device)

    real = usual.startswith("faces")
    unread = real and (options.output or value) not in (*load_attributes(usual).outputs, *SMILE_NAMES)
    teacher = reader(options.predictor or ("none" if unread else usual))
    others = options.others or usual
    judges = {
        "attribute": reader(options.judge) if options.judge else teacher,
        "identity": optional_predictor("identity", options.identity or usual_recogniser(usual), device),
        "others": None if others == "none" else load_attributes(others, device),
    }
    return teacher, optional_predictor("identity", options.guide or usual_recogniser(usual), device), judges


def _name(predictor: Predictor | None) -> str | None:
    return None if predictor is None else predictor.record.name


def _add_curves(result: FittedDirection, curves: dict[str, list[float]]) -> None:
    result.tables["curves"] = ("scale", *curves), list(zip(study.SCALES, *curves.values(), strict=True))
    titles = {"strength": result.direction.attribute, "identity_similarity": "identity", "match_rate": "identity"}
    panels: dict[str, dict[str, list[float]]] = {}
    for name, values in curves.items():
        panels.setdefault(titles.get(name, "drift, in standard deviations"), {})[name.removeprefix("drift/")] = values
    if panels:
        result.pictures["curves"] = line_panels(study.SCALES, "scale", panels)
