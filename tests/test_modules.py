"""The modules of each crate, and those of the Python package, form no circle."""

import ast
import graphlib
import re

import pytest
from conftest import REPOSITORY


def paths(tree):
    """The paths of a `use` tree such as `a::{b, c::{d, e}}`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        leaves = [inner[1] + leaf.strip() for leaf in inner[2].split(",") if leaf.strip()]
        tree = tree.replace(inner[0], ",".join(leaves), 1)
    return [path.split()[0] for path in tree.split(",")]


def used_by(module, text, modules):
    code = re.sub(r"//.*", "", text.partition("#[cfg(test)]\nmod tests {")[0])
    named = [path for tree in re.findall(r"\buse ([^;]*);", code) for path in paths(tree)]
    named += re.findall(r"(?<![\w:])\w+(?:::\w+)+", re.sub(r"\buse [^;]*;", "", code))
    for first, *rest in (path.split("::") for path in named):
        target = {"crate": (), "self": module, "super": module[:-1]}.get(first, (*module, first))
        while rest and (*target, rest[0]) in modules:
            target = (*target, rest.pop(0))
        # A crate's root may name its `Result` for all its modules.
        if target in modules and target != module and (target, rest) != ((), ["Result"]):
            yield target


@pytest.mark.parametrize("crate", sorted(path.name for path in REPOSITORY.glob("crates/*")))
def test_no_circle(crate):
    root = REPOSITORY / "crates" / crate / "src"
    modules = {}
    for file in root.rglob("*.rs"):
        parts = file.relative_to(root).with_suffix("").parts
        modules[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = file.read_text()
    modules = {name: text for name, text in modules.items() if name[-1:] != ("tests",)}
    graph = {name: set(used_by(name, text, modules)) for name, text in modules.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(modules)


def test_no_circle_in_the_package():
    def imported(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                yield from [node.module] if node.module else (own.name for own in node.names)

    graph = {file.stem: set(imported(file)) for file in REPOSITORY.glob("python/stoker/*.py")}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == {*graph, "_native"}
