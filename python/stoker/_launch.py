"""A trainer's own entry to the launcher."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import _arguments, _command, _parsers, _run, dist

Result = TypeVar("Result")


class LaunchError(RuntimeError):
    """The launcher refused the runs, or not all of them succeeded."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def launch(
    target: Callable[[argparse.Namespace], Result],
    parser: argparse.ArgumentParser,
    argv: Sequence[str] | None = None,
    **options: Any,
) -> Result | None:
    """Takes the place of an argparse trainer's own config loop.

    With `--config FILE.conf` it checks every block against `parser`, raising ValueError, and has
    the launcher run the script once for each run. Without, the script is one run, on the terminal.
    `options` are those of `stoker run`, such as `jobs=2` or `memory="6G"`.

    Inside a run it launches nothing: it returns `target(args)`, with the run's parameters over
    the command line's. A script ends with `stoker.launch(train, parser)`.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    config, words = _split_config(words)
    family = _parsers.family(parser, words)
    known = _parsers.actions(family)
    with _parsers.optional(family, [known["config"]] if "config" in known else []):
        # Under torchrun the ranks exist already, and each would start a launcher of its own.
        if _run.is_inside() or (config is None and dist.context().world_size > 1):
            return target(_arguments.of_run(parser, words))
        if dist.context().world_size > 1:
            raise ValueError("--config starts its own ranks: run the script with plain python")
        _start(parser, words, config, options)
    return None


def _split_config(words: list[str]) -> tuple[str | None, list[str]]:
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--config")
    with _parsers.raising([finder], "the command line"):
        found, rest = finder.parse_known_args(words)
    return found.config, rest


def _start(
    parser: argparse.ArgumentParser, words: list[str], config: str | None, options: dict[str, Any]
) -> None:
    family = _parsers.family(parser, words)
    with _parsers.optional(family, [action for member in family for action in member._actions]):
        said = vars(parser.parse_known_args(words)[0])
    defaults = {key: True for key in ("cpu", "debug") if said.get(key) is True}
    ranks = {"world_size": said["world_size"]} if int(said.get("world_size") or 0) > 1 else {}
    on_terminal = {"debug": config is None and not options.get("detach")}
    script = _script()
    own = _split_config(sys.argv[1:])[1]
    # What was typed after the script is no template.
    escaped = [re.sub(r"(?<!\$)\{[^\W\d][\w.-]*\}", r"{\g<0>}", word) for word in script + own]
    with _config_file(config) as file:
        flags = _command.flags({**on_terminal, "block_default": {**defaults, **ranks}, **options})
        sweep = [*flags, os.path.join(os.curdir, file), "--", *escaped]
        for run in _plan(sweep):
            _check(
                parser,
                words,
                run["argv"][len(escaped) :],
                f"{config or 'the command line'}: {run['experiment']}",
            )
        code = _command.run(["run", *sweep])
    if code == 128 + signal.SIGINT:
        raise KeyboardInterrupt
    if code:
        raise LaunchError(f"stoker run exited with {code}; it has said why above", code)


def _script() -> list[str]:
    """The words that start this program again."""
    main = sys.modules["__main__"]
    if main.__spec__ is not None and main.__spec__.name != "__main__":
        return [sys.executable, "-m", main.__spec__.name.removesuffix(".__main__")]
    if not os.path.exists(sys.argv[0]):
        raise RuntimeError(
            "stoker.launch starts the script again for each run, so it needs a script"
        )
    return [sys.executable, sys.argv[0]]


@contextlib.contextmanager
def _config_file(config: str | None) -> Iterator[str]:
    """The user's file, or else one block that gives no flag and is named after the script."""
    if config is not None:
        yield config
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{Path(sys.argv[0]).stem}.conf")
        path.write_text("config = None\n")
        yield str(path)


def _plan(sweep: list[str]) -> list[dict[str, Any]]:
    command = [_command.executable(), "plan", "--json", *sweep]
    planned = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if planned.returncode:
        raise ValueError(planned.stderr.strip().removeprefix("error: "))
    return list(json.loads(planned.stdout))


def _check(parser: argparse.ArgumentParser, words: list[str], flags: list[str], where: str) -> None:
    """A word such as `train` may be meant for an outer parser. A flag that none knows is a slip."""
    with _parsers.raising(_parsers.family(parser, words), where):
        left = parser.parse_known_args(words + flags)[1]
        unknown = [
            word
            for word in left
            if word.startswith("--") and word in flags and word != "--local_rank"
        ]
        if unknown:
            parser.error(f"the parser has no {', '.join(unknown)}")
