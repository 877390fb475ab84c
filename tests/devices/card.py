"""A pretend accelerator. Its tensors compute on the CPU, but keep a GPU's rules.

They cannot meet the host's tensors in one call, nor become arrays, and every transfer or wait is noted. It changes
PyTorch for good, so it needs a process of its own.
"""

import traceback
from collections import Counter
from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
NAME = "card"
TRANSFERS = {aten._to_copy, aten.to, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# The host must wait for these, since it needs their result or its size.
WAITS = {
    aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal, aten.nonzero, aten.masked_select, aten.bincount,
    aten._unique2, aten.unique_dim,
}  # fmt: skip


class Module(_DummyBackendModule):
    def manual_seed(self, seed):
        """It draws from the CPU's stream."""

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def get_rng_state(self, device=None):
        return torch.empty(0)

    def set_rng_state(self, state, device=None):
        pass


_setup_privateuseone_for_python_backend(NAME, Module())
CARD = torch.device(NAME, 0)


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=CARD, **layout)
        tensor.values_on_host = values
        return tensor

    def __repr__(self):
        return f"OnCard({self.values_on_host!r})"

    def __tensor_flatten__(self):
        return ["values_on_host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return OnCard(inner["values_on_host"])

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __format__(self, specification):
        return format(self.cpu(), specification)

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class Rules(TorchDispatchMode):
    """Also meets the calls that make a tensor on the card from none."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


STREAM = torch.Generator
_streams = {}
_watchers = []


class _Streams(type):
    def __instancecheck__(cls, instance):
        return isinstance(instance, STREAM)

    def __call__(cls, device="cpu"):
        stream = STREAM()
        if torch.device(device).type == NAME:
            _streams[stream._cdata] = stream
        return stream


class Generator(metaclass=_Streams):
    """Stands in for `torch.Generator`, which Python cannot give a new device."""


@contextmanager
def watched(stalls: Counter):
    """Counts each transfer and wait inside it, by the package's line that asked for it."""
    _watchers.append(stalls)
    try:
        yield
    finally:
        _watchers.pop()


def _note(what):
    if _watchers:
        ours = [frame for frame in traceback.extract_stack() if "/ganformer/" in frame.filename]
        _watchers[-1][f"{what} at {ours[-1].filename.rpartition('/ganformer/')[2]}: {ours[-1].line}"] += 1


def _run(function, args, kwargs):
    given = tree_leaves((args, kwargs))
    on_card = [one for one in given if isinstance(one, OnCard)]
    asked = next((one for one in given if isinstance(one, torch.device)), None)
    elsewhere = not on_card and (asked is None or asked.type != NAME)
    for stream in (one for one in given if isinstance(one, STREAM)):
        assert (stream._cdata in _streams) != elsewhere, f"{function} has another device's random stream"
    if elsewhere:
        return function(*args, **kwargs)
    on_host = [one for one in given if isinstance(one, torch.Tensor) and not isinstance(one, OnCard) and one.ndim]
    stays = asked is None or asked.type == NAME
    kind = function.overloadpacket
    if kind in TRANSFERS:
        if on_host or not stays:
            _note("a transfer")
    elif kind in INDEXING and isinstance(args[0], OnCard):
        indices = [one for one in args[1] if one is not None]
        if any(one.dtype == torch.bool or not isinstance(one, OnCard) for one in indices):
            _note("a mask, or indices from the host")
        assert all(any(one is index for index in indices) for one in on_host), f"{function} mixes devices"
    else:
        assert not (on_host and on_card and asked is None), f"{function} mixes the card's tensors with the host's"
        if kind in WAITS:
            _note("a wait")

    def for_host(one):
        if isinstance(one, torch.device):
            return torch.device("cpu")
        return one.values_on_host if isinstance(one, OnCard) else one

    result = function(*tree_map(for_host, args), **tree_map(for_host, kwargs))
    if not stays or (kind is aten.copy_ and not isinstance(args[0], OnCard)):
        return result
    return return_and_correct_aliasing(function, args, kwargs, tree_map_only(torch.Tensor, OnCard, result))


# `torch.tensor(values, device=...)` goes past Python's dispatch, straight to these.
_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl(
    "empty_strided",
    lambda size, stride, dtype=None, **_: OnCard(torch.empty_strided(size, stride, dtype=dtype)),
    "PrivateUse1",
)
_kernels.impl(
    "_copy_from",
    lambda source, target, *_: (_note("a transfer"), target.values_on_host.copy_(source))[1],
    "PrivateUse1",
)
