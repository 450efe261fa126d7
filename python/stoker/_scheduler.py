"""The schedule as a torch class, apart from `optim` so that importing that needs no torch."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ._rates import warmup_cosine


class WarmupCosine(LRScheduler):
    """`warmup_cosine` as a scheduler that can be saved and resumed. Step it once an update.

    Without `max_lr`, each group rises to the rate that it was given.

    >>> optimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> stoker.optim.WarmupCosine(optimizer, min_lr=0, warmup_steps=4, max_steps=8).get_last_lr()
    [0.25]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        *,
        max_lr: float | None = None,
        min_lr: float,
        warmup_steps: int,
        max_steps: int,
        last_epoch: int = -1,
    ) -> None:
        self.max_lr = max_lr
        self.min_lr = min_lr
        self.warmup_steps = warmup_steps
        self.max_steps = max_steps
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float | Tensor]:
        return [
            warmup_cosine(
                self.last_epoch,
                max_lr=float(base) if self.max_lr is None else self.max_lr,
                min_lr=self.min_lr,
                warmup_steps=self.warmup_steps,
                max_steps=self.max_steps,
            )
            for base in self.base_lrs
        ]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Also sets the rates, so the order of making and loading the optimiser does not matter."""
        super().load_state_dict(state_dict)
        for group, rate in zip(self.optimizer.param_groups, self.get_lr()):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate
