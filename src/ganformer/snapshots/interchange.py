"""A generator for other programs: as safetensors with its settings, and as ONNX."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ganformer.artifacts.atomic import atomic_file
from ganformer.artifacts.tensor_files import with_prefix
from ganformer.artifacts.versions import check_stamp, stamp
from ganformer.errors import UserError
from ganformer.networks.generator import Generator
from ganformer.predictors.weights import extra_module

METADATA_KEY = "ganformer"
AVERAGED = "generator_ema"


def save_safetensors(path: Path, checkpoint: dict[str, Any]) -> None:
    """The averaged generator's tensors. The rest of `checkpoint` is JSON in the metadata."""
    tensors = {name: tensor.contiguous() for name, tensor in with_prefix(checkpoint["state_dict"], AVERAGED).items()}
    rest = {name: value for name, value in checkpoint.items() if name != "state_dict"}
    with atomic_file(path) as file:
        file.write(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(rest | stamp("checkpoint"))}))


def load_safetensors(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            content = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
            check_stamp(content, "checkpoint", path)
            return content | {"state_dict": {f"{AVERAGED}.{name}": file.get_tensor(name) for name in file.keys()}}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is damaged or cut short") from error


class _Sampler(nn.Module):
    """The generator with no checks, and with truncation as an input."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, z: Tensor, truncation: Tensor, labels: Tensor | None = None) -> Tensor:
        generator = self.generator
        mean = generator.w_mean if labels is None else generator.class_means[labels]
        return generator.synthesize(mean + truncation * (generator.map(z, labels=labels) - mean))


def save_onnx(path: Path, generator: Generator) -> None:
    """From `z`, `truncation` and any `labels` to `images`, for a batch of any size."""
    extra_module("onnxscript", "onnx")
    batch = torch.export.Dim.DYNAMIC
    inputs = {"z": torch.zeros(2, *generator.latent_shape), "truncation": torch.ones(())}
    shapes: dict[str, Any] = {"z": {0: batch}, "truncation": None}
    if generator.config.classes:
        inputs["labels"] = torch.zeros(2, dtype=torch.long)
        shapes["labels"] = {0: batch}
    for library in ("torch.onnx", "onnxscript"):  # They list what they pass over, none of which matters here.
        logging.getLogger(library).setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Sampler(generator).eval(), kwargs=inputs, dynamic_shapes=shapes, output_names=["images"], verbose=False
        )
    assert program is not None
    with atomic_file(path) as file:
        file.write(program.model_proto.SerializeToString())
