"""Which device to use, and what suits it."""

import os
import shutil
import sys
from importlib.util import find_spec

import torch

from ganformer.errors import UserError, require

FEATURE_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16}


def choose_device(name: str | torch.device) -> torch.device:
    """The named device; `auto` is a CUDA device if there is one, and otherwise the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:1") from None
    require_supported(device)
    require(device.type in ("cpu", accelerator and accelerator.type), f"this machine has no {name} device")
    return device


def require_supported(device: torch.device) -> None:
    require(device.type != "mps", "Apple's MPS has no float64, which scores and projection need; use the CPU")


def fast_precision(device: torch.device) -> str:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"


def compiling_pays(device: torch.device) -> bool:
    """On a GPU, if Triton and the C compiler that it needs are there. On the CPU, compiled steps are slower."""
    compilers = (os.environ.get("CC", "gcc"), "clang")
    return (
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and find_spec("triton") is not None
        and any(map(shutil.which, compilers))
    )


def peak_memory(device: torch.device) -> int | None:
    """In bytes: of this process's tensors on a GPU, and otherwise of the whole process, which Windows hides."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
