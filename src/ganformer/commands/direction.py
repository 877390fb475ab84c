"""`ganformer direction`."""

import json
from collections.abc import Sequence
from pathlib import Path

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.label_tables import column_name
from ganformer.artifacts.projections import ProjectionStore
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.errors import require
from ganformer.figures.curves import line_panels
from ganformer.figures.sheets import save_png
from ganformer.inference import direction_study as study
from ganformer.inference.calibration import mapped_sample
from ganformer.inference.direction_refinement import Refinement
from ganformer.inference.loading import load_generator, usual_predictor
from ganformer.latents.directions import FitMethod, fit_direction, load_direction
from ganformer.latents.seeds import parse_numbers
from ganformer.predictors.roles import SMILE_NAMES, load_attribute, load_attributes, optional_predictor


def direction(
    *,
    ckpt_path: str,
    out: Path,
    attribute: str = "smile",
    projections: Path | None = None,
    base: str = "neutral",
    method: FitMethod = "svm",
    predictor: str | None = None,
    output: str | None = None,
    judge: str | None = None,
    identity: str | None = None,
    others: str | None = None,
    remove: Sequence[str] = (),
    components: str | None = None,
    refine: int = 500,
    guide: str | None = None,
    samples: int = 4000,
    faces: int = 500,
    min_strength: float = 0.25,
    pair_fmr: float = 0.01,
    device: str = "auto",
) -> None:
    """Fit a direction for an attribute, and judge it by what it does to unseen faces.

    For a generator of toy faces, all predictors default to toy.

    Args:
        ckpt_path: The checkpoint, or its run folder.
        out: The folder to write.
        attribute: A predictor's output, such as smile, yaw or age. With --projections, an expression among their
            labels, or COLUMN=VALUE, such as pose=left.
        projections: Fit to the labelled pairs in this folder from `ganformer project`, not to generated faces.
        base: The label of each pair's other photo.
        method: A linear SVM, or the thesis's SVD of the pairs' differences.
        predictor: Reads the attribute, to label or filter the faces and to calibrate the scale; or none.
        output: The predictor's output that does so, if it is not named like the attribute.
        judge: Reads it for the report; by default the same predictor. Another one makes a fairer test.
        identity: A recogniser, for the report; or none. One other than the guide makes a fairer test.
        others: A predictor of the attributes that should not drift, such as 3ddfa; or none.
        remove: Directions, such as one for pose, on which a face must keep its position.
        components: Move only these components, such as 0-3,16; the last is the global latent.
        refine: Steps of descent that make the direction change the picture as little as it can; 0 gives the
            published method.
        guide: A recogniser with gradients, whose identity that descent keeps too; or none.
        samples: Generated faces to label.
        faces: Unseen faces for the report.
        min_strength: Leave out a pair whose projections show less than this share of the photos' mean change.
        pair_fmr: Leave out a pair whose projections do not match at this false match rate; 1 keeps all.
        device: auto, cpu, cuda or cuda:N.
    """
    require(faces >= 2 and samples >= 16 and refine >= 0, "give at least 2 faces, 16 samples and 0 steps")
    require(0 < pair_fmr <= 1, "pair_fmr must be above 0 and at most 1")
    require(projections or method == "svm", "the svd method needs pairs: give --projections")
    generator = load_generator(ckpt_path, device)
    generator_hash, usual = weights_hash(generator.state_dict()), usual_predictor(ckpt_path)
    column, _, value = attribute.rpartition("=")
    value, predictor = value.strip().casefold(), predictor or usual
    names = {"predictor": predictor, "judge": judge or predictor}
    teacher, examiner = (
        None if name == "none" else load_attribute(output or value, name, generator.device) for name in names.values()
    )
    identity, others = identity or usual, others or usual
    judges = {
        "attribute": examiner,
        "identity": optional_predictor("identity", identity, generator.device),
        "others": None if others == "none" else load_attributes(others, generator.device),
    }
    steering = optional_predictor("identity", guide or usual, generator.device)
    nuisances = [load_direction(path, generator_hash) for path in remove]
    chosen = parse_numbers(components, "components") if components else None

    levels: study.Levels | None
    if projections:
        records = list(ProjectionStore(projections).projected(generator_hash))
        targets = SMILE_NAMES if value in SMILE_NAMES else [value]
        pairs = study.projected_pairs(records, column_name(column) or "expression", base.casefold(), targets)
        examples, levels, counts = study.filtered_examples(pairs, teacher, min_strength, pair_fmr, generator.device)
        judged_levels = study.photo_levels(pairs, examiner, generator.device) if examiner and judge else levels
    else:
        require(teacher, "generated faces need a predictor to label them: give --predictor, or --projections")
        assert teacher is not None
        examples, levels = study.sampled_examples(generator, teacher, samples)
        judged_levels, counts = levels, {"samples": samples, "used": 2 * len(examples.base)}

    settings = {
        "generator": generator_hash, "attribute": attribute, "base": base, "method": method, "components": chosen,
        "projections": projections and str(projections.resolve()), "removed": [other.attribute for other in nuisances],
        "predictor": teacher and teacher.record.name, "counts": counts, "refine": refine,
        "guide": steering and steering.record.name, "output": output,
        "judge": judge and examiner and examiner.record.name,
    }  # fmt: skip
    with output_folder(out, "direction report", settings):
        fitted, confusion = fit_direction(value, examples, mapped_sample(generator), method, chosen, nuisances)
        if teacher is not None and levels is not None:
            fitted = study.finish_direction(
                generator, fitted, teacher, levels, Refinement(refine, steering, chosen, nuisances)
            )
        fitted, judgement = study.judge_direction(generator, fitted, judges, judged_levels, faces)
        fitted.save(out, generator_hash)
        write_table(
            out / "confusion.csv",
            ("true", f"predicted {base}", f"predicted {value}"),
            [(base, *confusion[0]), (value, *confusion[1])],
        )
        save_png(study.draw_strips(generator, fitted), out / "strips.png")
        _write_curves(judgement.curves, value, out)
        summary = {
            "verdict": fitted.verdict,
            "accuracy": float(confusion.trace() / confusion.sum()),
            **judgement.summary,
        }
        used = {name: judge.record.name for name, judge in judges.items() if judge is not None}
        write_text(
            out / "report.json",
            json.dumps(summary | {"faces": faces, "levels": judged_levels, "judges": used} | settings, indent=2),
        )
    print(
        ", ".join(
            f"{name} {result}" if isinstance(result, str) else f"{name} {result:.3f}"
            for name, result in summary.items()
        )
    )
    require(
        fitted.verdict != "failed",
        f"the direction failed: only {judgement.summary.get('success_rate', 0):.0%} of unseen faces change; see {out}",
    )
    print(
        f"The direction and its report are in {out}"
        + "; no predictor has checked it" * (fitted.verdict == "unverified")
    )


def _write_curves(curves: dict[str, list[float]], attribute: str, out: Path) -> None:
    write_table(out / "curves.csv", ("scale", *curves), zip(study.SCALES, *curves.values(), strict=True))
    titles = {"strength": attribute, "identity_similarity": "identity", "match_rate": "identity"}
    panels: dict[str, dict[str, list[float]]] = {}
    for name, values in curves.items():
        panels.setdefault(titles.get(name, "drift, in standard deviations"), {})[name.removeprefix("drift/")] = values
    if panels:
        save_png(line_panels(study.SCALES, "scale", panels), out / "curves.png")
