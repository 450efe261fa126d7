"""Reaching into an argparse parser, which has no public way to list or apply its arguments."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

Family = list[argparse.ArgumentParser]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def plain(key: str) -> str:
    """`--batch-size` and `batch_size` are one key."""
    return key.lstrip("-").replace("-", "_")


def family(parser: argparse.ArgumentParser, words: list[str]) -> Family:
    """The parser, and the subcommands' parsers that these words choose."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for index, word in enumerate(words):
                if word in action.choices:
                    return [parser, *family(action.choices[word], words[index + 1 :])]
    return [parser]


def actions(parsers: Family) -> dict[str, argparse.Action]:
    """Each argument under its flags and its destination. A subcommand's hides its parent's."""
    return {key: action for parser in parsers for key, action in _own_actions(parser).items()}


def _own_actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Of two with one destination, the first."""
    own = [
        action
        for action in parser._actions
        if action.default is not argparse.SUPPRESS or action.nargs != 0
    ]
    found = {plain(flag): action for action in own for flag in action.option_strings}
    return {**found, **{plain(action.dest): action for action in reversed(own)}}


def convert(action: argparse.Action, key: str, value: Any) -> Any:
    """What the argument's destination holds when a file gives `key` this value."""
    if value is None:
        return None
    if action.nargs == 0:
        return _switch(action, key, value)
    is_many = action.nargs not in (None, "?") or isinstance(action, argparse._AppendAction)
    if not is_many:
        return _one(action, value)
    items = value if isinstance(value, list) else [value]
    if isinstance(action.nargs, int) and len(items) != action.nargs:
        raise ValueError(f"expected {action.nargs} values, not {len(items)}")
    return [_one(action, item) for item in items]


def _switch(action: argparse.Action, key: str, value: Any) -> Any:
    if isinstance(action, argparse._CountAction):
        return int(value)
    is_on = _TRUTH.get(str(value).lower(), {"1": True, "0": False}.get(str(value)))
    if is_on is None:
        if plain(key) == plain(action.dest) and not isinstance(action.const, (bool, type(None))):
            return value
        raise ValueError(f"expected true or false, not {value!r}")
    # The destination's own name gives its value; a flag's name says whether the flag is given.
    if plain(key) == plain(action.dest):
        return is_on
    if isinstance(action, argparse.BooleanOptionalAction):
        return is_on != plain(key).startswith("no_")
    return action.const if is_on else action.default


def _one(action: argparse.Action, value: Any) -> Any:
    kind = action.type
    if kind is bool:
        # `bool("False")` is true, which nobody who writes that means.
        value = _TRUTH.get(str(value).lower(), bool(value))
    elif callable(kind) and (kind in (int, float) or not isinstance(value, (list, dict))):
        is_whole = kind is int and isinstance(value, float) and value.is_integer()
        try:
            value = kind(str(int(value) if is_whole else value))
        except (argparse.ArgumentTypeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{value!r} is not a valid {getattr(kind, '__name__', 'value')}"
            ) from error
    if action.choices is not None and value not in action.choices:
        if str(value) in action.choices:
            return str(value)
        raise ValueError(f"{value!r} is not one of {', '.join(map(repr, action.choices))}")
    return value


@contextlib.contextmanager
def optional(parsers: Family, given: Iterable[argparse.Action]) -> Iterator[None]:
    """Lets the command line leave out required arguments that are given elsewhere."""
    known = list(given)
    groups = [
        group
        for parser in parsers
        for group in parser._mutually_exclusive_groups
        if any(own in known for own in group._group_actions)
    ]
    parts: list[Any] = [*known, *groups]
    relaxed = [part for part in parts if part.required]
    for part in relaxed:
        part.required = False
    try:
        yield
    finally:
        for part in relaxed:
            part.required = True


@contextlib.contextmanager
def raising(parsers: Family, context: str) -> Iterator[None]:
    """Makes the parsers raise ValueError where they would exit."""

    def error(message: str) -> NoReturn:
        raise ValueError(f"{context}: {message}")

    for parser in parsers:
        parser.error = error  # type: ignore[method-assign]
    try:
        yield
    finally:
        for parser in parsers:
            del parser.error


def stated(parser: argparse.ArgumentParser, argv: list[str]) -> dict[str, Any]:
    """What the command line itself says, without the defaults and whatever is required."""
    with contextlib.ExitStack() as stack:
        for member in family(parser, argv):
            stack.enter_context(optional([member], member._actions))
            stack.callback(setattr, member, "_defaults", member._defaults)
            member._defaults = {}
            for action in member._actions:
                stack.callback(setattr, action, "default", action.default)
                # argparse would put a positional's SUPPRESS through its type and its choices.
                action.default = argparse.SUPPRESS if action.option_strings else None
                if not action.option_strings and action.nargs == "*":
                    stack.callback(setattr, action, "choices", action.choices)
                    action.choices = None
        said = vars(
            parser.parse_known_args([word for word in argv if word not in ("-h", "--help")])[0]
        )
    return {key: value for key, value in said.items() if value is not None and value != []}


def excluded(parsers: Family, given: Iterable[str]) -> set[str]:
    """The destinations that cannot be set together with the given ones."""
    groups = [
        {action.dest for action in group._group_actions}
        for parser in parsers
        for group in parser._mutually_exclusive_groups
    ]
    return {dest for group in groups if group.intersection(given) for dest in group}
