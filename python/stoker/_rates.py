"""Learning rates as plain functions of the step."""

import math


def warmup_cosine(
    step: int, *, max_lr: float, min_lr: float, warmup_steps: int, max_steps: int
) -> float:
    """A linear rise to `max_lr`, half a cosine to `min_lr` at `max_steps`, and then `min_lr`.

    >>> rates = dict(max_lr=4.0, min_lr=1.0, warmup_steps=2, max_steps=4)
    >>> [stoker.optim.warmup_cosine(step, **rates) for step in range(6)]
    [2.0, 4.0, 4.0, 2.5, 1.0, 1.0]
    """
    if step < 0 or not 0 <= warmup_steps <= max_steps:
        given = f"step={step}, warmup_steps={warmup_steps}, max_steps={max_steps}"
        raise ValueError(f"expected 0 <= step and 0 <= warmup_steps <= max_steps, not {given}")
    if step < warmup_steps:
        return max_lr * (step + 1) / warmup_steps
    if step >= max_steps:
        return min_lr
    progress = (step - warmup_steps) / (max_steps - warmup_steps)
    return min_lr + (max_lr - min_lr) * (1 + math.cos(math.pi * progress)) / 2
