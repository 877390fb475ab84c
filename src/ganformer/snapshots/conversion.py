"""From an official snapshot to the content of a checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ganformer.artifacts.unpickle import TensorFlowNetwork, read_pickle
from ganformer.errors import UserError, require
from ganformer.networks.discriminator import Discriminator
from ganformer.networks.generator import Generator
from ganformer.snapshots import gan_control, pytorch, rosinality, tensorflow
from ganformer.snapshots.renaming import Snapshot, Source


def convert_snapshot(path: Path) -> dict[str, Any]:
    with importing(path):
        return _checkpoint(_recognise(path))


@contextmanager
def importing(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"cannot import {path}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError, ArithmeticError) as error:
        raise UserError(f"cannot import {path}: it is not laid out like an official snapshot ({error!r})") from error


def _recognise(path: Path) -> Snapshot:
    run = gan_control.generator_run(path)
    if path.is_dir():
        require(run, "it is not a GAN-Control run, which has args.json and checkpoint/")
    content = read_pickle(gan_control.last_file(run) if run and path.is_dir() else path)
    if isinstance(content, tuple | list) and len(content) == 3 and isinstance(content[2], TensorFlowNetwork):
        return tensorflow.convert(*content)
    require(
        isinstance(content, dict) and {"Gs", "G_ema", "g_ema"} & content.keys(),
        "it is neither a GANformer, a StyleGAN2 nor a GAN-Control snapshot",
    )
    if "g_ema" in content:
        return rosinality.convert(content, gan_control.groups_of(run) if run else {})
    return pytorch.convert(content)


def _checkpoint(snapshot: Snapshot) -> dict[str, Any]:
    config = snapshot.generator_config
    with torch.device("meta"):  # Only names and shapes are needed, whatever size the file claims.
        generator = Generator(config)
        discriminator = Discriminator(snapshot.discriminator_config, len(config.classes))
    states = {
        "generator": _state(generator, snapshot.generator),
        "generator_ema": _state(generator, snapshot.generator_ema),
    }
    if snapshot.discriminator is not None:
        states["discriminator"] = _state(discriminator, snapshot.discriminator)
    if not states["generator_ema"]["w_mean"].any():  # rosinality's training keeps no mean.
        generator.load_state_dict(states["generator_ema"], assign=True)
        generator.eval().estimate_w_mean()
    state = {f"{prefix}.{name}": tensor for prefix, own in states.items() for name, tensor in own.items()}
    model = {"generator": asdict(config), "discriminator": asdict(snapshot.discriminator_config)}
    return {"settings": {"model": model}, "state_dict": state, "imported_from": snapshot.program}


def _state(network: nn.Module, source: Source) -> dict[str, Tensor]:
    state = {}
    for name, wanted in network.state_dict().items():
        tensor = source(name)
        title = f"{type(network).__name__.lower()}.{name}"
        require(tensor.shape == wanted.shape, f"{title} is {list(tensor.shape)}, not {list(wanted.shape)}")
        state[name] = tensor.detach().to(torch.float32, copy=True)
    return state
