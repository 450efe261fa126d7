"""The arguments of a trainer that `launch` has started as a run."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
from pathlib import Path
from typing import Any

from . import _parsers, dist


def of_run(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    path = os.environ.get("STOKER_PARAMS")
    params: dict[str, Any] = json.loads(Path(path).read_bytes()) if path else {}
    family = _parsers.family(parser, words)
    known = _parsers.actions(family)
    with _parsers.optional(
        family, [known[key] for key in map(_parsers.plain, params) if key in known]
    ):
        args = parser.parse_known_args(words)[0]
    for key, value in params.items():
        action = known.get(_parsers.plain(key))
        if action is None:
            setattr(args, _parsers.plain(key), value)
        elif value is None or (value is False and action.nargs == 0 and action.const is False):
            setattr(args, action.dest, action.default)
        elif not _is_appended(key, value, words):
            try:
                setattr(args, action.dest, _parsers.convert(action, key, value))
            except ValueError as error:
                raise ValueError(f"the run's parameter {key}: {error}") from None
    _fill(args, known)
    return args


def _is_appended(key: str, value: Any, words: list[str]) -> bool:
    """Whether the command line already ends up with this value, in the spelling that was typed."""
    flag = f"--{key}"
    spelt = None
    for word, following in zip(words, [*words[1:], ""]):
        if word == flag or word.startswith(f"{flag}="):
            spelt = word[len(flag) + 1 :] or following
    if spelt is None or isinstance(value, (bool, list)):
        return spelt is not None and value is not False
    with contextlib.suppress(ValueError):
        return bool(spelt == str(value) or float(spelt) == value)
    return False


def _fill(args: argparse.Namespace, known: dict[str, argparse.Action]) -> None:
    """Sets what only the launcher knows, where the parser has a place for it."""
    context = dist.context()
    seed = os.environ.get("STOKER_SEED")
    values = {"device_id": context.local_rank}
    if "WORLD_SIZE" in os.environ:
        values.update(local_rank=context.local_rank, world_size=context.world_size)
    if seed and "seed" in known and str(getattr(args, known["seed"].dest, None)) in ("-1", "None"):
        values["seed"] = int(seed)
    for key, value in values.items():
        if key in known:
            setattr(args, known[key].dest, value)
