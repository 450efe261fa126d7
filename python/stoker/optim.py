"""Optimisers and learning rates."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from . import dist, params
from ._frameworks import require
from ._rates import warmup_cosine

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import AdamW, Optimizer

    from ._scheduler import WarmupCosine

__all__ = ["WarmupCosine", "adamw", "report_lr", "scale_lr", "state", "warmup_cosine"]


def __getattr__(name: str) -> Any:
    if name != "WarmupCosine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("torch", "optim.WarmupCosine")
    from ._scheduler import WarmupCosine

    return WarmupCosine


def adamw(
    model: nn.Module,
    lr: float,
    weight_decay: float = 0.01,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
) -> AdamW:
    """AdamW over `decay_groups`, fused if the parameters are on GPUs.

    The main rank logs the groups' sizes at level INFO, to the logger `stoker.optim`.

    >>> len(stoker.optim.adamw(nn.Linear(3, 2), lr=1e-3, weight_decay=0.1).param_groups)
    2
    """
    torch = require("torch", "optim.adamw")
    groups = params.decay_groups(model, weight_decay)
    trainable = [parameter for group in groups for parameter in group["params"]]
    if not trainable:
        raise ValueError("the model has no trainable parameter")
    if dist.context().is_main:
        sizes = [sum(parameter.numel() for parameter in group["params"]) for group in groups]
        logging.getLogger(__name__).info("AdamW decays %d parameters, and not %d", *sizes)
    fused = all(own.is_cuda and own.is_floating_point() for own in trainable) or None
    optimizer: AdamW = torch.optim.AdamW(groups, lr=lr, betas=betas, eps=eps, fused=fused)
    return optimizer


def scale_lr(optimizers: Optimizer | Iterable[Optimizer], gamma: float) -> None:
    """Multiplies every group's rate, for one optimiser or many.

    >>> optimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> stoker.optim.scale_lr(optimizer, 0.5)
    >>> stoker.optim.report_lr(optimizer, step=30)
    step 30: lr 0.5
    """
    each = optimizers if isinstance(optimizers, Iterable) else [optimizers]
    groups = {id(group): group for optimizer in each for group in optimizer.param_groups}
    # A tensor is changed in place, since a captured graph reads it, and groups may share one.
    scaled = set()
    for group in groups.values():
        if isinstance(group["lr"], (int, float)) or id(group["lr"]) not in scaled:
            group["lr"] *= gamma
            scaled.add(id(group["lr"]))


def report_lr(optimizer: Optimizer, step: int | None = None, *, all_ranks: bool = False) -> None:
    """Prints every group's rate, on the main rank or on all.

    >>> stoker.optim.report_lr(stoker.optim.adamw(nn.Linear(1, 1), lr=3e-4))
    lr 0.0003, 0.0003
    """
    context = dist.context()
    if all_ranks or context.is_main:
        rank = f"rank {context.rank}: " if all_ranks else ""
        when = "" if step is None else f"step {step}: "
        rates = ", ".join(f"{float(group['lr']):.6g}" for group in optimizer.param_groups)
        print(f"{rank}{when}lr {rates}")


def state(optimizer: Optimizer, key: str) -> Iterator[tuple[Tensor, Any]]:
    """Yields `(parameter, value)` for each parameter that has the state `key`, such as `exp_avg`.

    >>> list(stoker.optim.state(stoker.optim.adamw(nn.Linear(1, 1), lr=1.0), "exp_avg"))
    []
    """
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            # Indexing would add an empty entry, which the optimiser would then save.
            value = optimizer.state.get(parameter, {}).get(key)
            if value is not None:
                yield parameter, value
