"""Importing a framework when a function needs one, and seeing through its wrappers."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn

_DISTRIBUTIONS = {"paddle": "paddlepaddle"}
COMPILED = "_orig_mod"


def require(framework: str, user: str) -> Any:
    """Imports `framework`, or says that `user` needs it."""
    try:
        return importlib.import_module(framework)
    except ModuleNotFoundError as error:
        if error.name != framework:
            raise
        package = _DISTRIBUTIONS.get(framework, framework)
        message = f"stoker.{user} needs {framework}: install it with `pip install {package}`"
        raise ModuleNotFoundError(message, name=framework) from None


def unwrap(model: nn.Module) -> nn.Module:
    """The model inside DDP, DataParallel, FSDP and torch.compile, in any order."""
    parallel = sys.modules["torch"].nn.parallel
    while True:
        children = dict(model.named_children())
        is_parallel = isinstance(model, (parallel.DistributedDataParallel, parallel.DataParallel))
        wrapper = "module" if is_parallel else COMPILED
        inner = children.get(wrapper, children.get("_fsdp_wrapped_module"))
        if inner is None:
            return model
        model = inner


def plain_name(name: str) -> str:
    """A dotted name as it would be had no part of the model been compiled."""
    return ".".join(part for part in name.split(".") if part != COMPILED)


def named_parameters(model: nn.Module) -> Iterator[tuple[str, nn.Parameter]]:
    """Every name of every parameter, so a tied one comes more than once."""
    for name, parameter in unwrap(model).named_parameters(remove_duplicate=False):
        yield plain_name(name), parameter
