"""What bfloat16 costs a trained generator, with its softmax and low resolutions in bfloat16 too.

    python benchmarks/precision.py faces toy

The gradient is that of the squared error from other faces. It is set beside the gradient of another batch: training
lives with that much noise at every step.
"""

import argparse

import torch
from torch import Tensor

import ganformer
from ganformer.imaging.pixels import to_uint8
from ganformer.networks.generator import Generator

BATCH = 16


def gradient(generator: Generator, z: Tensor, targets: Tensor, dtype: torch.dtype) -> Tensor:
    error = (generator(z, dtype=dtype) - targets).square().mean()
    parts = torch.autograd.grad(error, list(generator.parameters()), materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", default="cpu")
    settings = parser.parse_args()
    print("| Generator | Pixel error, of 255 | Same leading component, worst layer | Gradient error | Another batch |")
    print("|---|---|---|---|---|")
    for name in settings.models:
        generator = ganformer.load_generator(name, settings.device)
        z = torch.randn(4, BATCH, *generator.latent_shape, generator=torch.Generator().manual_seed(0))
        z = z.to(generator.device)
        exact, exact_trace = generator.trace(generator.map(z[0]))
        rounded, rounded_trace = generator.trace(generator.map(z[0]), torch.bfloat16)
        levels = (to_uint8(exact).float() - to_uint8(rounded).float()).abs().mean()
        layers = zip(exact_trace.attention, rounded_trace.attention, strict=True)
        same = min(float((first.argmax(2) == second.argmax(2)).float().mean()) for first, second in layers)

        targets, other_targets = generator(z[1]), generator(z[2])
        generator.requires_grad_(True)
        true = gradient(generator, z[0], targets, torch.float32)
        rounding = (gradient(generator, z[0], targets, torch.bfloat16) - true).norm() / true.norm()
        sampling = (gradient(generator, z[3], other_targets, torch.float32) - true).norm() / true.norm()
        print(f"| `{name}` | {levels:.2f} | {same:.1%} | {rounding:.1%} | {sampling:.0%} |", flush=True)


if __name__ == "__main__":
    main()
