"""Folders and disk space."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from . import _native

__all__ = ["ensure_dir", "has_space"]


def ensure_dir(path: str | os.PathLike[str]) -> bool:
    """Makes a folder with its parents, safely among ranks, and tells whether it was new.

    >>> stoker.fs.ensure_dir("out/logs"), stoker.fs.ensure_dir("out/logs")
    (True, False)
    """
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).mkdir()
    except FileExistsError:
        if not Path(path).is_dir():
            raise
        return False
    return True


def has_space(path: str | os.PathLike[str], min_free: str | int = "10GiB") -> bool:
    """Whether the disk that holds `path`, or would, has this much free. A bare number is MiB.

    >>> stoker.fs.has_space("not/made/yet", "1MiB")
    True
    """
    mib = 0 if str(min_free).rstrip("BGMTi ") == "0" else _native.parse_mib(str(min_free))
    full = Path(path).resolve()
    existing = next(folder for folder in [full, *full.parents] if folder.exists())
    return shutil.disk_usage(existing).free >= mib << 20
