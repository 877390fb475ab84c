"""GAN-Control's second phase: label generated faces, and learn the way from their values back to W."""

from dataclasses import dataclass

import torch

from ganformer.control.files import Method, build_controls
from ganformer.errors import require, require_positive
from ganformer.latents.layout import IDENTITY
from ganformer.latents.seeds import seeded
from ganformer.networks.controls import Controls
from ganformer.networks.generator import Generator
from ganformer.networks.shift_controls import ShiftControls
from ganformer.predictors.panel import Panel
from ganformer.progress import progress_bar
from ganformer.sampling.rendering import judge_latents, mapped_sample

BATCH, RATE = 256, 0.003


@dataclass
class EncoderTraining:
    """How the encoders are trained.

    Args:
        samples: Generated faces to label.
        steps: Steps of Adam.
        seed: Decides the initial weights and the order of the faces.
    """

    samples: int = 10_000
    steps: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(steps=self.steps)
        require(self.samples >= 16, "the encoders need at least 16 samples")


def fit_controls(generator: Generator, panel: Panel, options: EncoderTraining, method: Method = "parts") -> Controls:
    require(panel.columns, "none of this model's parts has values to set; examples, such as identity=@7, need none")
    require(method != "joint" or IDENTITY in panel.labels, "the joint encoder needs an identity predictor")
    w = mapped_sample(generator, options.samples)
    if method != "parts" and IDENTITY in panel.labels:
        values, identities = judge_latents(generator, w, [panel.values, panel.identities])
    else:
        (values,) = judge_latents(generator, w, [panel.values])
        identities = values[:, :0]
    controls = build_controls(generator, panel.columns, method, identities.shape[1], options.seed)
    for part, span in controls.spans.items():
        require(values[:, span].isfinite().all(1).sum() >= 2, f"{part} cannot be read in the generated faces")
    controls.set_scales(w, values)
    if isinstance(controls, ShiftControls):
        controls.fit_moves(w, values, identities)

    optimizer = torch.optim.Adam(controls.parameters(), RATE, fused=True)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
    stream = torch.Generator(w.device).manual_seed(options.seed)
    steps = range(options.steps)
    with torch.enable_grad(), seeded(options.seed, generator.device):
        for _ in progress_bar("Training the encoders", len(steps), iterable=steps, unit="step", delay=5):
            rows = torch.randint(options.samples, (BATCH,), generator=stream, device=w.device)
            optimizer.zero_grad()
            controls.loss(w[rows], values[rows], identities[rows]).backward()
            optimizer.step()
            decay.step()
    return controls.eval().requires_grad_(False)
