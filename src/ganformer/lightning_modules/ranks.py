"""What the processes of a distributed run exchange. With one process, each function does nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed
from torchmetrics.utilities.distributed import gather_all_tensors


def _alone() -> bool:
    return not (distributed.is_available() and distributed.is_initialized()) or distributed.get_world_size() == 1


def average_across_ranks(tensors: Sequence[Tensor]) -> None:
    """In place, with one message for all of them."""
    if _alone():
        return
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
    distributed.all_reduce(flat)
    parts = flat.div_(distributed.get_world_size()).split([tensor.numel() for tensor in tensors])
    torch._foreach_copy_(list(tensors), [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)])


def own_share(count: int) -> range:
    """This rank's run of `range(count)`. Nothing is padded, so nothing is counted twice."""
    rank, ranks = (0, 1) if _alone() else (distributed.get_rank(), distributed.get_world_size())
    return range(count * rank // ranks, count * (rank + 1) // ranks)


def join_shares(rows: Tensor, device: torch.device) -> Tensor:
    """Every rank's rows, in the order that one process would have made them."""
    return rows if _alone() else torch.cat(gather_all_tensors(rows.to(device))).to(rows.device)
