"""One measurement for `speed.py`: images per second and peak memory.

Peak memory is the GPU's or, on the CPU, how far the process grew after its imports.
"""

import copy
import resource
import sys
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from ganformer.commands.allocator import keep_freed_memory
from ganformer.commands.lightning_cli import quiet_lightning, trainer_defaults
from ganformer.datamodules.images import ImageData
from ganformer.lightning_modules.gan import GAN
from ganformer.lightning_modules.recipe import Recipe
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig, MappingConfig
from ganformer.networks.generator import Generator

CYCLE = 16
LATENTS = {"ganformer": (17, 32), "stylegan2": (1, 512)}


class Stopwatch:
    """Told of every step; times those after the warm-up."""

    def __init__(self, settings: Namespace, warm_up: int) -> None:
        self.on_gpu, self.batch, self.warm_up = settings.device == "cuda", settings.batch, warm_up
        self.steps, self.marks, self.baseline = warm_up + settings.cycles * CYCLE, [], self._resident()

    def _resident(self) -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    def after(self, steps: int) -> None:
        if steps in (self.warm_up, self.steps):
            if self.on_gpu:
                torch.cuda.synchronize()
            self.marks.append(time.perf_counter())

    def run(self, step: Callable[[int], object]) -> dict[str, float]:
        for index in range(self.steps):
            step(index)
            self.after(index + 1)
        return self.result()

    def result(self) -> dict[str, float]:
        peak = torch.cuda.max_memory_allocated() / 2**20 if self.on_gpu else self._resident() - self.baseline
        return {"speed": (self.steps - self.warm_up) * self.batch / (self.marks[1] - self.marks[0]), "peak": peak}


def ours(variant: str, job: str, settings: Namespace) -> dict[str, float]:
    if "plainmalloc" not in variant and (job == "train" or variant != "float32"):
        keep_freed_memory()  # As every command does. Plain float32 sampling stands for a user's own script.
    shape = {"resolution": settings.resolution, "channel_max": settings.channels}
    config = GeneratorConfig(**shape)
    if settings.model == "stylegan2":
        mapping = MappingConfig(residual=False)
        config = GeneratorConfig(
            **shape, components=0, latent_dim=512, architecture="skip", output_conv=False, mapping=mapping
        )
    if job == "train":
        return _our_training(variant, config, DiscriminatorConfig(**shape), settings)
    watch = Stopwatch(settings, warm_up=4)
    generator = Generator(config).eval().requires_grad_(False).to(settings.device)
    generator.estimate_w_mean(64)
    generator.checks_latents = True  # As `load_generator` leaves it.
    z = torch.randn(settings.batch, *generator.latent_shape, device=settings.device)
    dtype = torch.bfloat16 if "bf16" in variant else None
    draw = (
        (lambda: generator.trace(generator.map(z), dtype))
        if job == "attention"
        else (lambda: generator(z, dtype=dtype))
    )
    draw = torch.compile(draw) if "compile" in variant else draw
    with torch.no_grad():
        return watch.run(lambda _: draw())


def _our_training(variant: str, generator: Any, discriminator: Any, settings: Namespace) -> dict[str, float]:
    quiet_lightning()
    # On a GPU, R1's graph is captured at its third call.
    watch = Stopwatch(settings, warm_up=2 * CYCLE + 1 if settings.device == "cuda" else 2)

    class Tick(Callback):
        def on_train_batch_end(self, trainer: Trainer, gan: GAN, *_: object) -> None:
            watch.after(gan.step)

    data = ImageData(resolution=settings.resolution, batch_size=settings.batch)
    data.images = torch.randint(256, (64, settings.resolution, settings.resolution, 3), dtype=torch.uint8).numpy()
    recipe = Recipe(r1_gamma=10, augment="none", path_length_weight=2 * (settings.model == "stylegan2"))
    kimg = watch.steps * settings.batch / 1000
    gan = GAN(generator, discriminator, recipe, kimg, compile="compile" in variant, cuda_graphs="graphs" in variant)
    chosen = {
        "accelerator": settings.device,
        "devices": 1,
        "precision": "bf16-mixed" if "bf16" in variant else "32-true",
    }
    Trainer(**trainer_defaults() | chosen, limit_val_batches=0, callbacks=[Tick()]).fit(gan, data)
    return watch.result()


def peer(job: str, settings: Namespace) -> dict[str, float]:
    sys.path.insert(0, str(settings.peer))
    networks, losses = import_module("training.networks"), import_module("training.loss")
    if settings.device == "cuda":
        _enable_peer_kernels()
    watch = Stopwatch(settings, warm_up=CYCLE + 1 if settings.device == "cuda" and job == "train" else 2)
    generator, discriminator = _peer_networks(networks, settings)
    ganformer = settings.model == "ganformer"
    labels = torch.zeros(settings.batch, 0, device=settings.device)

    def latents() -> torch.Tensor:
        return torch.randn(settings.batch, *LATENTS[settings.model], device=settings.device).squeeze(1)

    average = copy.deepcopy(generator).eval()
    if job != "train":
        z, extra = latents(), {"return_att": True} if job == "attention" else {}
        with torch.no_grad():
            return watch.run(lambda _: average(z, labels, noise_mode="const", **extra))

    if ganformer:
        loss = losses.StyleGAN2Loss(settings.device, generator, discriminator, pl_weight=0)
    else:
        loss = losses.StyleGAN2Loss(settings.device, generator.mapping, generator.synthesis, discriminator)
    phases = []
    for letter, network, interval in (("G", generator, 4), ("D", discriminator, CYCLE)):
        optimizer, name = torch.optim.Adam(network.parameters(), lr=0.002, betas=(0.0, 0.99)), letter + "_" * ganformer
        phases += [(f"{name}main", network, optimizer, 1), (f"{name}reg", network, optimizer, interval)]
    real = torch.rand(settings.batch, 3, settings.resolution, settings.resolution, device=settings.device) * 2 - 1

    def step(index: int) -> None:
        for name, network, optimizer, interval in phases:
            if index % interval == 0:
                optimizer.zero_grad()
                network.requires_grad_(True)
                loss.accumulate_gradients(name, real, labels, latents(), labels, True, interval)
                network.requires_grad_(False)
                optimizer.step()
        for averaged, weight in zip(average.parameters(), generator.parameters(), strict=True):
            averaged.lerp_(weight, 0.002)

    return watch.run(step)


def _peer_networks(networks: Any, settings: Namespace) -> list[torch.nn.Module]:
    count, dim = LATENTS[settings.model]
    image = {"c_dim": 0, "img_resolution": settings.resolution, "img_channels": 3}
    width = {"channel_max": settings.channels}
    if settings.model == "ganformer":
        both = {"transformer": True, "use_pos": True}
        recipe = {"architecture": "resnet", "norm": "layer", "integration": "mul", "kmeans": True, "end_res": 8}
        parts = {
            "k": count,
            "mapping_kwargs": both | {"resnet": True, "ltnt2ltnt": True},
            "synthesis_kwargs": both | recipe | width,
        }
    else:
        if settings.device == "cuda":  # Its default: float16 in the four largest resolutions.
            width |= {"num_fp16_res": 4, "conv_clamp": 256}
        parts = {"synthesis_kwargs": width}
    built = networks.Generator(z_dim=dim, w_dim=dim, **image, **parts), networks.Discriminator(**image, **width)
    return [network.train().requires_grad_(False).to(settings.device) for network in built]


def _enable_peer_kernels() -> None:
    """The peers import their CUDA kernels by a name that current PyTorch no longer registers."""
    from torch.utils import cpp_extension

    load = cpp_extension.load
    cpp_extension.load = lambda name, **arguments: sys.modules.setdefault(name, load(name, **arguments))
    for name in ("bias_act", "upfirdn2d"):
        if not import_module(f"torch_utils.ops.{name}")._init():
            sys.exit(f"the peer's {name} kernel did not load, and a comparison without it would be unfair")
    torch.backends.cudnn.benchmark = True


def measure(contender: str, job: str, settings: Namespace) -> dict[str, float]:
    warnings.simplefilter("ignore")
    return peer(job, settings) if contender == "peer" else ours(contender, job, settings)
