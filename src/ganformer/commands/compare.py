"""`ganformer compare`."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from ganformer.artifacts.atomic import safe_name
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.control import study as control_study
from ganformer.control.controller import Controller, controller_for
from ganformer.control.files import control_predictors, shift_predictors
from ganformer.data.image_sets import open_images
from ganformer.errors import require
from ganformer.figures.charts import heat_table
from ganformer.figures.sheets import save_png
from ganformer.imaging.pixels import resize
from ganformer.metrics.distribution import frechet_distance
from ganformer.networks.controls import JointControls
from ganformer.networks.generator import Generator
from ganformer.networks.shift_controls import ShiftControls
from ganformer.predictors.panel import Panel, PredictorNames
from ganformer.sampling.loading import companion_of, load_generator
from ganformer.sampling.rendering import judge_latents, unseen_latents
from ganformer.scoring.real_images import RealImages
from ganformer.scoring.scores import COMPARISONS, QualityOptions, Scorer


class _Model(NamedTuple):
    path: str
    generator: Generator
    controller: Controller | None


def compare(
    *,
    ckpt_path: Sequence[str],
    out: Path,
    controls: Sequence[str] = (),
    baseline: str | None = None,
    judges: PredictorNames | None = None,
    data: str | None = None,
    faces: int = 1000,
    extractor: str = "inception",
    weights: str | None = None,
    samples: int = 10_000,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """One table of generators: their distance to real images and, if controlled, precision, leaks and identity.

    Args:
        ckpt_path: Checkpoints or run folders of any generators. Images are compared at the smallest resolution.
        out: The folder to write.
        controls: Their folders of encoders, in the same order, if those are not beside them.
        baseline: One more model, whose encoders, if it has any, are left aside.
        judges: By part, a predictor that took no part in training, as --judges.age NAME; by default those of the
            first controlled model. An identity judge may be given for a model with no identity part.
        data: The real images; by default the first model's.
        faces: Unseen faces to control, and real faces whose values are asked for.
        extractor: For the distance: inception, pixels or a timm model.
        weights: A folder with the extractor's weights, instead of a download.
        samples: Images on each side of the distance.
        seed: Decides the unseen faces and their values; 0 gives those that training's callback uses.
        device: auto, cpu, cuda or cuda:N.
    """
    require(min(faces, samples) >= 2, "faces and samples must be at least 2")
    require(0 <= seed < 100 and max(faces, samples) <= 10**6, "seed must be 0 to 99, and counts at most a million")
    require(len(controls) in (0, len(ckpt_path)), "give one --controls folder for each checkpoint, or none")
    chosen = [_model(path, own, device) for path, own in itertools.zip_longest(ckpt_path, controls)]
    models = [*chosen, _Model(baseline, load_generator(baseline, device), None)] if baseline else chosen
    controlled = [model for model in models if model.controller is not None]
    resolution = min(model.generator.config.resolution for model in models)
    where = models[0].generator.device
    data = data or models[0].generator.training_data
    require(data, f"the images that {ckpt_path[0]} was trained on are not at hand; give --data")
    images = open_images(str(data), resolution)
    require(controlled or not judges, "--judges is for controlled models, and none of these has control encoders")
    panel = Panel(_judge_names(controlled[0], judges or {}) if controlled else {}, "judges")
    scorer = Scorer(QualityOptions(extractor=extractor, weights=weights, real_samples=samples))
    settings = {
        "generators": [model.generator.fingerprint() for model in models],
        "controls": [weights_hash(model.controller.controls.state_dict()) for model in models if model.controller],
        "judges": {member.label: member.predictor.record.name for member in panel.members},
        "data": images.fingerprint(), "faces": faces,
        "extractor": scorer.extractor.name, "samples": samples, "seed": seed,
    }  # fmt: skip

    with output_folder(out, "comparison", settings):
        real_features = scorer.real_features(RealImages(images, where))[1]
        if controlled:
            real = control_study.real_values(images, panel.to(where), faces, controlled[0].generator)

        def features(generator: Generator, w: Tensor) -> Tensor:
            return judge_latents(generator, w, [lambda pictures: scorer.features(resize(pictures, resolution))])[0]

        rows: list[dict[str, object]] = []
        for number, (path, generator, controller) in enumerate(models, start=1):
            w = unseen_latents(generator, samples)
            drawn = features(generator, w)
            row: dict[str, object] = {"model": path, "method": _method(controller)}
            row["distance"] = frechet_distance(real_features, drawn)
            row |= {name: COMPARISONS[name](real_features, drawn) for name in ("precision", "recall")}
            rows.append(row)
            if controller is None:
                continue
            values = control_study.asked_values(controller, panel, real, samples, seed)
            when_set = features(generator, controller.write(w, values, list(panel.columns)))
            study = control_study.study_control(controller, panel, real, faces, seed)
            row |= {"distance_when_set": frechet_distance(real_features, when_set), **study.summary}
            stem = f"{number}-{safe_name(_method(controller))}"
            write_table(out / f"{stem}-matrix.csv", *study.matrix)
            save_png(heat_table(study.moves, "move, in standard deviations"), out / f"{stem}-matrix.png")
            save_png(control_study.draw_controls(controller), out / f"{stem}.png")
        columns = list(dict.fromkeys(name for row in rows for name in row))
        write_table(out / "comparison.csv", columns, ([row.get(name) for name in columns] for row in rows))
    for row in rows:
        scores = (f"{name} {value:.3g}" for name, value in row.items() if isinstance(value, float))
        print(f"{row['model']} ({row['method']}): {', '.join(scores)}")
    print(f"The results are in {out}")


def _model(path: str, controls: str | None, device: str) -> _Model:
    generator = load_generator(path, device)
    has_controls = controls or companion_of(generator, "controls").exists()
    return _Model(path, generator, controller_for(generator, controls) if has_controls else None)


def _judge_names(model: _Model, given: PredictorNames) -> PredictorNames:
    if _method(model.controller) == "Shift":
        return shift_predictors(model.generator, given, "judges")
    return control_predictors(model.path, given, "judges")


def _method(controller: Controller | None) -> str:
    if controller is None:
        return "baseline"
    if isinstance(controller.controls, ShiftControls):
        return "Shift"
    config = controller.generator.config
    if config.part_values:
        return "E2E"
    return "NoDis" if isinstance(controller.controls, JointControls) else "GAN-Control"
