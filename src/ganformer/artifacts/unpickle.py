"""Reads other programs' pickles as plain data.

An official snapshot asks pickle to execute the source text that it embeds. Here every name that it may call is an inert
stand-in or a function that only builds arrays, and any other name is refused.
"""

import io
import math
import pickle
import zipfile
from argparse import Namespace
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.tensor_files import would_expand
from ganformer.errors import UserError, require

ZIP_START = b"PK"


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


def _tensor(storage: Tensor, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: object) -> Tensor:
    require(math.prod(size) <= len(storage), "it holds a tensor larger than its data")
    return storage.as_strided(size, stride, offset)


def _old_torch_file(data: bytes) -> Any:
    """What `torch.save` wrote before 1.6, and still writes inside a pickle. `torch.load` reads that only unsafely.

    It is five pickles: a magic number, a version, the machine, the content, and the keys of its storages. Then comes
    each storage, as a count of elements in 8 bytes and their data.
    """
    file = io.BytesIO(data)
    magic, _, machine = (_Unpickler(file).load() for _ in range(3))
    require(magic == torch.serialization.MAGIC_NUMBER and machine["little_endian"], "it is not a PyTorch file")
    reader = _StorageUnpickler(file, len(data))
    content = reader.load()
    for key in _Unpickler(file).load():
        storage = reader.storages.pop(key)
        count = int.from_bytes(file.read(8), "little")
        filled = file.readinto(storage.view(torch.uint8).numpy().data)
        require(count == len(storage) and filled == storage.nbytes, "it is damaged or cut short")
    require(not reader.storages, "it is damaged or cut short")
    return content


_ALLOWED: dict[str, Any] = {
    "argparse.Namespace": Namespace,
    "builtins.set": set,
    "collections.OrderedDict": OrderedDict,
    "dnnlib.util.EasyDict": _Attributes,
    "dnnlib.tflib.network.Network": TensorFlowNetwork,
    "numpy.dtype": _ElementType,
    "numpy.ndarray": Array,
    "numpy.core.multiarray._reconstruct": lambda *_: Array(),
    "numpy.core.multiarray.scalar": lambda element, data: np.frombuffer(data, element.dtype).item(),
    "torch.BoolStorage": torch.bool,
    "torch.ByteStorage": torch.uint8,
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.IntStorage": torch.int32,
    "torch.LongStorage": torch.int64,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch.nn.modules.dropout.Dropout": Record,
    "torch.storage._load_from_bytes": _old_torch_file,
    "torch_utils.persistence._reconstruct_persistent_obj": _persistent_object,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        require(key in _ALLOWED, f"it asks to run {key[:80]!r}, which no official file does")
        return _ALLOWED[key]


class _StorageUnpickler(_Unpickler):
    """Gives each storage as a flat tensor, to be filled afterwards. Together they may take `room` bytes."""

    def __init__(self, file: io.BytesIO, room: int) -> None:
        super().__init__(file)
        self.room = room
        self.storages: dict[str, Tensor] = {}

    def persistent_load(self, pid: Any) -> Tensor:
        _, dtype, key, _device, count, view = pid
        require(view is None, "it holds a view of a storage, as only the earliest PyTorch wrote")
        if key not in self.storages:
            self.room -= count * dtype.itemsize
            require(self.room >= 0, "it is damaged or cut short")
            self.storages[key] = torch.zeros(count, dtype=dtype)
        return self.storages[key]


def read_torch_file(path: Path) -> Any:
    """Published weights, from any version of `torch.save`."""
    if not zipfile.is_zipfile(path):
        return _old_torch_file(path.read_bytes())
    require(not would_expand(path), "it is compressed, which `torch.save` never does; if it is a zip, unpack it")
    with torch.serialization.safe_globals([Namespace]):  # Training scripts keep their options in one.
        return torch.load(path, "cpu", weights_only=True)


def read_pickle(path: Path) -> Any:
    """A pickle, or what `torch.save` wrote."""
    with path.open("rb") as file:
        start = file.peek(64).lstrip()
        require(not start.startswith(b"<"), "it is a web page, probably a download error; download it again")
        require(start.startswith((pickle.PROTO, ZIP_START)), "it is not a pickle file")
        try:
            content = None if start.startswith(ZIP_START) else _Unpickler(file).load()
            from_torch = content is None or content == torch.serialization.MAGIC_NUMBER
            return read_torch_file(path) if from_torch else content
        except (UserError, MemoryError):
            raise
        except Exception as error:  # The pickle module promises no particular error for damaged input.
            raise UserError(f"it is damaged or cut short, or asks to run code ({type(error).__name__})") from error
