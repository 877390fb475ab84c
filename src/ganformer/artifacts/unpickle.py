"""Reads other programs' pickles as plain data.

An official snapshot asks pickle to execute the source text that it embeds. Here every name that it may call is an inert
stand-in or a function that only builds arrays, and any other name is refused.
"""

import io
import math
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ganformer.errors import UserError, require


class Record:
    """The stored attributes of an object whose class is never loaded."""

    state: dict[str, Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class TensorFlowNetwork(Record):
    pass


class _Attributes(dict[str, Any]):
    """Stands in for `dnnlib.EasyDict`."""


class _ElementType:
    """Stands in for `numpy.dtype`, and admits numbers only: an object array could point anywhere in memory."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        require(self.dtype.kind in "fiub", f"it holds an array of unsupported type {code!r}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class Array:
    """Stands in for `numpy.ndarray`."""

    values: np.ndarray

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, element, fortran, data = state
        self.values = np.frombuffer(data, element.dtype).reshape(shape, order="F" if fortran else "C")


def _persistent_object(meta: dict[str, Any]) -> Record:
    record = Record()
    record.state = meta["state"]
    return record


def _storage(data: bytes) -> Any:
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


def _tensor(storage: Any, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: object) -> Tensor:
    flat = torch.empty(0, dtype=storage.dtype).set_(storage._untyped_storage)
    require(math.prod(size) <= len(flat), "it holds a tensor larger than its data")
    return flat.as_strided(size, stride, offset)


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "dnnlib.util.EasyDict": _Attributes,
    "dnnlib.tflib.network.Network": TensorFlowNetwork,
    "numpy.dtype": _ElementType,
    "numpy.ndarray": Array,
    "numpy.core.multiarray._reconstruct": lambda *_: Array(),
    "numpy.core.multiarray.scalar": lambda element, data: np.frombuffer(data, element.dtype).item(),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch.nn.modules.dropout.Dropout": Record,
    "torch.storage._load_from_bytes": _storage,
    "torch_utils.persistence._reconstruct_persistent_obj": _persistent_object,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core", "numpy.core")
        require(key in _ALLOWED, f"it asks to run {key[:80]!r}, which no official snapshot does")
        return _ALLOWED[key]


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.peek(64).lstrip()
        require(not start.startswith(b"<"), "it is a web page, probably a download error; download it again")
        require(start.startswith(pickle.PROTO), "it is not a pickle file")
        try:
            return _Unpickler(file).load()
        except UserError:
            raise
        except Exception as error:  # The pickle module promises no particular error for damaged input.
            raise UserError(f"it is damaged or cut short ({type(error).__name__})") from error
