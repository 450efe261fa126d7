"""The package as a whole: its import, its stubs, its examples and its reference page."""

import doctest
import importlib
import pkgutil
import sys
from pathlib import Path

import pytest
import stoker
import torch
from conftest import REPOSITORY

MODULES = [f"stoker.{module.name}" for module in pkgutil.iter_modules(stoker.__path__)]


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings_run(name, tmp_path, monkeypatch):
    names = {"stoker": stoker, "torch": torch, "nn": torch.nn, "Path": Path}
    assert doctest.testmod(importlib.import_module(name), extraglobs=names).failed == 0


def test_the_reference_names_everything_public():
    page = "".join(
        (REPOSITORY / f"docs/reference/{name}.md").read_text() for name in ["python", "data"]
    )
    for name in stoker.__all__:
        inner = getattr(getattr(stoker, name), "__all__", None)
        for public in inner or [name]:
            assert any(f"{before}{public}" in page for before in "`.="), public


def test_the_stubs_match_the_extension(shell):
    shell.write(
        "mypy.ini", "[mypy]\nfollow_imports = skip\n[mypy-stoker._native]\nfollow_imports = normal"
    )
    shell.run(
        sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "mypy.ini", "stoker._native"
    )


def test_importing_loads_no_framework_and_a_function_names_the_one_it_needs(shell):
    shell.python("""
        import sys, stoker
        assert not {"numpy", "torch", "stoker._native"} & set(sys.modules)
        sys.modules.update(torch=None, paddle=None)
        from stoker import *
        assert optim.warmup_cosine(0, max_lr=1, min_lr=0, warmup_steps=0, max_steps=1) == 1
        assert (env.info().place, dist.seed_everything(1)) == ("cpu", 1)
        for call, text in [
            (lambda: params.freeze(None), "stoker.params.freeze needs torch"),
            (lambda: optim.WarmupCosine, "needs torch"),
            (lambda: dist.init("paddle"), "pip install paddlepaddle"),
        ]:
            try:
                sys.exit(f"{call()} did not fail")
            except ImportError as error:
                assert text in str(error), error
    """)
