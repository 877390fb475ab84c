"""From a role and a name to a predictor."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.artifacts.checkpoints import PACKAGED
from ganformer.data.image_sets import TOY
from ganformer.data.labelled_sets import HAIR_COLUMNS, LANDMARK_COLUMNS
from ganformer.errors import UserError, require, with_flags
from ganformer.imaging.parse_labels import LABEL_NAMES
from ganformer.predictors.base import Predictor
from ganformer.predictors.detector import YuNet
from ganformer.predictors.features import Style, TimmFeatures
from ganformer.predictors.head_model import EXPRESSION_COLUMNS, ThreeDDFA
from ganformer.predictors.identity import AlignedFor, AligningRecogniser, ArcFace, Dlib, EdgeFace
from ganformer.predictors.parsing import HairColour, SegFormer, Shading
from ganformer.predictors.reframed import Reframed
from ganformer.predictors.runtimes import Intel, OnnxRecogniser
from ganformer.predictors.trained import TrainedPredictor
from ganformer.progress import report

Role = Literal[
    "parser", "landmarks", "identity", "smile", "expression", "pose", "age", "hair_colour", "illumination", "style"
]
PredictorChoice = str | Predictor  # A name, as `load_predictor` takes it, or one that is loaded already.
PUBLISHED: dict[str, Callable[[str | None], Predictor]] = {
    "segformer": SegFormer,
    "yunet": YuNet,
    "arcface": ArcFace,
    "edgeface": EdgeFace,
    "intel": Intel,
    "dlib": Dlib,
    "3ddfa": ThreeDDFA,
    "timm": TimmFeatures,
    "gram": Style,
}
DEFAULTS: dict[Role, str] = {
    "parser": "segformer",
    "landmarks": "yunet",
    "identity": "edgeface",
    "expression": "3ddfa",
    "pose": "3ddfa",
    "hair_colour": "segformer",
    "illumination": "segformer",
    "style": "gram",
}
PACKAGED_FRAMING = "fairface"  # That of the faces which `faces` and `steering` can read whole.
OTHER_FRAMINGS = ("ffhq", "arcface")  # They read these as NAME@FRAMING.
REQUIRED = "required"  # Stands in a preset where the user must bring the predictor.
REFRAMED = tuple(f"{name}@{framing}" for name in ("faces", "steering") for framing in OTHER_FRAMINGS)
RESERVED = ("toy", "faces", "steering", *REFRAMED, "none", REQUIRED)
SMILE_NAMES = ["smile", "smiling", "happy"]
# The outputs that can serve each role, in order of preference.
COLUMNS: dict[Role, list[Sequence[str]]] = {
    "landmarks": [LANDMARK_COLUMNS],
    "smile": [[name] for name in SMILE_NAMES],
    "expression": [EXPRESSION_COLUMNS, ["smile"]],
    "pose": [["yaw", "pitch", "roll"], ["yaw", "pitch"], ["yaw"]],
    "age": [["age"]],
    "hair_colour": [HAIR_COLUMNS],
    "illumination": [["light", "brightness"]],
}
OPEN_ENDED = ("expression", "illumination")  # Any classes or coefficients will do.
FROM_MASKS = {"hair_colour": HairColour, "illumination": Shading}


class Columns(Predictor):
    """Some of another predictor's outputs."""

    indices: Tensor

    def __init__(self, whole: Predictor, outputs: Sequence[str]) -> None:
        super().__init__()
        self.whole = whole
        self.record = whole.record
        self.outputs = outputs
        places = [list(whole.outputs).index(name) for name in outputs]
        self.register_buffer("indices", torch.tensor(places), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.whole(images)[:, self.indices]


class UnitLength(Predictor):
    """Another recogniser's embeddings, scaled so that their dot product is their cosine."""

    def __init__(self, recogniser: Predictor) -> None:
        super().__init__()
        self.recogniser = recogniser
        self.record = recogniser.record
        self.low_precision = recogniser.low_precision
        self.framing = recogniser.framing
        self.framed_size = recogniser.framed_size

    def read_framed(self, faces: Tensor) -> Tensor:
        return F.normalize(self.recogniser.read_framed(faces).float())

    def fix_framing(self, batches: list[Tensor]) -> None:
        self.recogniser.fix_framing(batches)

    def forward(self, images: Tensor) -> Tensor:
        return F.normalize(self.recogniser(images).float())


def load_predictor(
    role: Role, name: PredictorChoice | Path | None = None, device: str | torch.device = "cpu"
) -> Predictor:
    """A frozen predictor for `role`.

    Args:
        role: What it must predict.
        name: `toy`, `faces` or `faces@FRAMING`; a published network, optionally as NAME:FOLDER; a predictor's
            checkpoint or run folder; an ONNX recogniser's file; the class path of a `Predictor`, optionally as
            CLASS:ARGUMENT; or a `Predictor` itself. By default, the published network for the role.
        device: Where it runs.
    """
    require(role in get_args(Role), f"unknown role {role!r}; the roles are {', '.join(get_args(Role))}")
    name = name or DEFAULTS.get(role)
    require(
        name,
        f"no published network is set for {role}: train one with `ganformer fit -c predictor`, and name its run folder",
    )
    return _serving(role, _build(role, name), _title(name)).eval().requires_grad_(False).to(device)


def as_list(choices: Sequence[PredictorChoice] | PredictorChoice | Path | None) -> list[Any]:
    """Where several predictors may be given, so may one."""
    return [choices] if isinstance(choices, str | Path | Predictor) else list(choices or ())


def usual_predictor(training_data: str | None, otherwise: Any = "none", framing: str | None = None) -> Any:
    """Toy faces have packaged predictors, and so have real ones in a known `framing`; else the user chooses."""
    if training_data == TOY:
        return "toy"
    if framing in OTHER_FRAMINGS:
        return f"faces@{framing}"
    return "faces" if framing == PACKAGED_FRAMING else otherwise


def usual_recogniser(usual: str) -> str:
    """The one that goes with those predictors, and like them needs no download."""
    return usual.replace("faces", "steering")


def optional_predictor(role: Role, name: PredictorChoice, device: str | torch.device = "cpu") -> Predictor | None:
    return None if name == "none" else load_predictor(role, name, device)


def load_attributes(name: PredictorChoice, device: str | torch.device = "cpu") -> Predictor:
    """All the numbers that a predictor gives, but for landmarks."""
    predictor = _build("expression", name)
    outputs = [output for output in predictor.outputs if output not in LANDMARK_COLUMNS]
    require(outputs and outputs[: len(LABEL_NAMES)] != LABEL_NAMES, f"{_title(name)} gives no numbers or classes")
    return Columns(predictor, outputs).eval().requires_grad_(False).to(device)


def load_attribute(attribute: str, name: PredictorChoice, device: str | torch.device = "cpu") -> Predictor:
    """One of them."""
    predictor = load_attributes(name, device)
    found = [
        output for output in (SMILE_NAMES if attribute in SMILE_NAMES else [attribute]) if output in predictor.outputs
    ]
    require(
        found,
        f"{_title(name)} does not predict {attribute}, only {', '.join(predictor.outputs)}; `output=` names one",
    )
    return Columns(predictor, found[:1]).to(device)


def is_class_path(name: str) -> bool:
    return not (name in RESERVED or name.partition(":")[0] in PUBLISHED or Path(name).expanduser().exists())


def storable_name(name: str) -> str:
    """The name as it can be used from any working directory."""
    return name if name in RESERVED or not Path(name).expanduser().exists() else str(Path(name).expanduser().resolve())


def trusted_name(name: str | None, option: str) -> str | None:
    """A name that came from a file, unless using it would import code."""
    if name and is_class_path(name):
        report(with_flags(f"Not using the stored predictor {name!r}, which is no file here; `{option}=` names it"))
        return None
    return name


def _title(name: PredictorChoice | Path | None) -> str:
    return name.record.name if isinstance(name, Predictor) else str(name)


def _build(role: Role, choice: PredictorChoice | Path | None) -> Predictor:
    if isinstance(choice, Predictor):
        return choice
    name = str(choice)
    require(name != REQUIRED, f"the predictor of {role} was a file on another machine; name one that is here")
    if name == "toy":
        kind = {"parser": "parser", "identity": "embedder"}.get(role, "regressor")
        return TrainedPredictor(PACKAGED / f"toy-{kind}.ckpt")
    if name in REFRAMED:
        packaged, framing = name.split("@")
        return Reframed(_build(role, packaged), framing, PACKAGED_FRAMING)
    if name == "faces" and role == "identity":
        return AlignedFor(TrainedPredictor(PACKAGED / "faces-recogniser.ckpt"))
    if name == "faces":
        return TrainedPredictor(
            PACKAGED / f"faces-{'parser' if role in ('parser', 'hair_colour') else 'attributes'}.ckpt"
        )
    if name == "steering":
        steering = TrainedPredictor(PACKAGED / "steering.ckpt")
        steering.framing = PACKAGED_FRAMING
        return steering
    if name.lower().endswith(".onnx"):
        return OnnxRecogniser(name)
    head, _, argument = name.partition(":")
    if head in PUBLISHED:
        return PUBLISHED[head](argument or None)
    if not is_class_path(name):
        return TrainedPredictor(name)
    module, _, class_name = head.rpartition(".")
    try:
        custom = getattr(import_module(module), class_name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(
            f"{name} is not a file, a class ({error}), toy, faces, or one of {', '.join(PUBLISHED)}"
        ) from error
    require(
        isinstance(custom, type) and issubclass(custom, Predictor), f"{head} is not a subclass of ganformer.Predictor"
    )
    return custom(argument) if argument else custom()


def _serving(role: Role, predictor: Predictor, name: str) -> Predictor:
    outputs = list(predictor.outputs)
    parses = outputs[: len(LABEL_NAMES)] == LABEL_NAMES
    if parses and role in FROM_MASKS:
        return FROM_MASKS[role](predictor)
    for columns in COLUMNS.get(role, []):
        if set(columns) <= set(outputs):
            return Columns(predictor, columns)
    fits = {"parser": parses, "identity": not outputs, "style": not outputs}.get(
        role, role in OPEN_ENDED and outputs and not parses
    )
    require(fits, f"{name} cannot serve as {role}: it gives {', '.join(outputs) or 'an embedding'}")
    if role == "identity" and not isinstance(predictor, AligningRecogniser | Dlib | TrainedPredictor | UnitLength):
        return UnitLength(predictor)
    return predictor
