"""Scoring a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._frameworks import require

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["count_correct"]


def count_correct(output: Tensor, target: Tensor, topk: Sequence[int] = (1,)) -> list[Tensor]:
    """For each k, how many rows of `output` [N, classes] have `target` [N] among their k highest.

    The counts are float 0-d tensors on `output`'s device, ready to be all-reduced.

    >>> output = torch.tensor([[0.1, 0.9], [0.8, 0.2]])
    >>> stoker.metrics.count_correct(output, torch.tensor([1, 1]), topk=(1, 5))
    [tensor(1.), tensor(2.)]
    """
    torch = require("torch", "metrics.count_correct")
    if output.dim() != 2 or target.shape not in [output.shape[:1], (len(output), 1)]:
        shapes = f"{list(output.shape)} and {list(target.shape)}"
        raise ValueError(f"expected output [N, classes] and target [N], not {shapes}")
    if not topk or min(topk) < 1:
        raise ValueError(f"topk must hold numbers from 1, not {topk!r}")
    scores, best = output.detach().topk(min(max(topk), output.shape[1]), dim=1)  # [N, k]
    # topk ranks NaN highest, which would make a diverged model right by chance.
    hits = (best == target.to(output.device).reshape(-1, 1)) & ~scores.isnan()
    return [hits[:, :k].sum().to(torch.float32) for k in topk]
