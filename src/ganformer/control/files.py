"""The file that holds a generator's control encoders."""

from pathlib import Path
from typing import Any, Literal

from ganformer.artifacts.fitted import load_fitted, save_fitted
from ganformer.artifacts.tensor_files import load_weights
from ganformer.errors import require
from ganformer.latents.layout import IDENTITY
from ganformer.latents.seeds import seeded
from ganformer.networks.controls import Controls, ImportedControls, JointControls, PartControls
from ganformer.networks.generator import Generator
from ganformer.networks.shift_controls import ShiftControls
from ganformer.predictors.panel import PredictorNames, trusted_names
from ganformer.predictors.roles import REFRAMED, usual_predictor, usual_recogniser
from ganformer.sampling.loading import companion_of, load_model

CONTROLS_FILE = "controls.pt"
Method = Literal["parts", "shift", "joint"]  # The last is the NoDis ablation.
FACE_PARTS = ("age", "expression", "illumination", "pose")


def build_controls(
    generator: Generator, columns: dict[str, list[str]], method: Method, identity_size: int, seed: int = 0
) -> PartControls | JointControls | ShiftControls:
    with seeded(seed):
        if method == "shift":
            return ShiftControls(columns, generator.latent_shape, bool(generator.config.parts)).to(generator.device)
        if method == "parts":
            return PartControls(columns, generator.config.layout).to(generator.device)
        return JointControls(columns, generator.latent_shape, identity_size).to(generator.device)


def save_controls(controls: Controls, generator: Generator, folder: Path) -> None:
    content: dict[str, Any] = {
        "columns": controls.columns,
        "unresponsive": controls.unresponsive,
        "identity_size": controls.sizes[-1] if isinstance(controls, JointControls) else 0,
        "state_dict": {name: tensor.cpu() for name, tensor in controls.state_dict().items()},
    }
    if isinstance(controls, ShiftControls):
        content["shift"] = controls.predictors
    if isinstance(controls, ImportedControls):
        content["widths"] = controls.widths
    save_fitted(folder / CONTROLS_FILE, "controls", content, generator.fingerprint())


def load_controls(generator: Generator, path: str | Path | None = None) -> Controls:
    """Those at `path`, a file or its folder, or else those that belong to the generator's checkpoint."""
    if path is None:
        path = companion_of(generator, "controls")
        remedy = "run `ganformer control` on it" if generator.config.parts else "run `ganformer control --method shift`"
        require(path.exists(), f"{generator.checkpoint} has no control encoders: {remedy}, or give `controls=`")
    content = load_fitted(path, "controls", generator.fingerprint())
    controls: Controls
    if "widths" in content:
        with seeded(0):
            controls = ImportedControls(content["columns"], generator.config.layout, content["widths"])
    elif "shift" in content:
        controls = build_controls(generator, content["columns"], "shift", 0)
        assert isinstance(controls, ShiftControls)
        controls.predictors = packaged_only(content["shift"])
    else:
        method: Method = "joint" if content["identity_size"] else "parts"
        controls = build_controls(generator, content["columns"], method, content["identity_size"])
    controls.unresponsive = content["unresponsive"]
    load_weights(controls, content["state_dict"], path)
    return controls.eval().requires_grad_(False).to(generator.device)


def packaged_only(names: PredictorNames) -> PredictorNames:
    """Those of values, if all are in the package: another's name would be a path, or code to import."""
    of_values = {part: own for part, own in names.items() if part != IDENTITY}
    return of_values if all(own in ("faces", "toy", *REFRAMED) for own in of_values.values()) else {}


def shift_predictors(generator: Generator, given: PredictorNames, option: str) -> PredictorNames:
    """Those `given` as `option` and, for faces in a known framing, the packaged ones. `none` leaves one out."""
    usual: PredictorNames = {}
    if packaged := usual_predictor(None, otherwise=None, framing=generator.framing):
        usual = {**dict.fromkeys(FACE_PARTS, packaged), IDENTITY: usual_recogniser(packaged)}
    require(usual or given, f"the packaged predictors read only aligned faces; name others with `{option}=`")
    return {part: names for part, names in (usual | given).items() if names != "none"}


def control_predictors(checkpoint: str | Path, given: PredictorNames, option: str) -> PredictorNames:
    """The predictors that a controlled or anchored model was trained with, but for those `given` as `option`."""
    model = load_model(checkpoint)["settings"]["model"]
    stored = (model.get("control") or model.get("anchors") or {}).get("predictors", {})
    parts = list(model.get("generator", {}).get("parts", ()))
    require(stored or parts, f"{checkpoint} is not a controlled model")
    require(stored or given, f"{checkpoint} names no predictors; give `{option}=` for some of {', '.join(parts)}")
    known = list(stored) or parts
    for part in given:
        require(
            part in (*known, IDENTITY), f"`{option}=` names {part}, but the controlled parts are {', '.join(known)}"
        )
    return trusted_names({part: names for part, names in stored.items() if part not in given}, option) | given
