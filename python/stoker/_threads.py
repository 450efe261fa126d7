"""How many threads native work takes."""

from __future__ import annotations

import sys

from . import _native


def thread_count(wanted: int | None) -> int:
    """By default all usable cores; but one in a data loader's worker, whose like fill the rest."""
    if wanted is None:
        loaders = sys.modules.get("torch.utils.data")
        return 1 if loaders and loaders.get_worker_info() else _native.usable_cpus()
    if wanted < 1:
        raise ValueError(f"threads must be at least 1, or None for all cores, not {wanted}")
    return wanted
