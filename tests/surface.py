"""The public surface, a fact a line. Run as a script, it adds today's to released/surface.txt."""

import inspect
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import stoker
import torch

RELEASED = Path(__file__).parent / "released/surface.txt"
REPOSITORY = Path(__file__).parent.parent
GPUSIM = REPOSITORY / "testing/gpusim/gpusim.py"
NOT_FOR_USERS = {"architecture", "benchmarks", "contributing"}
# What a fact says besides names, and the sweep's metric.
OWN_WORDS = {"json", "key", "variable", "takes", "at", "VALUE", "m"}
SWEEP = """
command: env
style: none
params: {a: 1}
seeds: 1
ranks: 2
memory: 1G
metrics: {m: 'WORLD_SIZE=(2)'}
goal: max m
"""
# The keys of these are the user's own.
OPEN_MAPS = {"params", "fixed", "env", "series", "packages", "left_out"}


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    return done.stdout or done.stderr


def commands(*words):
    text = run("stoker", *words, "--help", env={**os.environ, "COLUMNS": "100"})
    name = " ".join(["stoker", *words])
    # A flag that stands further in is only a word of a wrapped description.
    for short, long, value in re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)( <)?", text, re.M):
        yield from (f"{name} {flag}{' VALUE' * bool(value)}" for flag in (short, long) if flag)
    yield from (f"{name} {flag}" for flag in re.findall(r"\[alias:\s+(--[\w-]+)", text))
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    if not words:
        listed = text.partition("Options:")[0]
    for command in set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}:
        yield from commands(*words, command)


def fields(path, value):
    if isinstance(value, list):
        for item in value:
            yield from fields(path, item)
    elif isinstance(value, dict) and path.rpartition(".")[2] not in OPEN_MAPS:
        for key, item in value.items():
            yield from fields(f"{path}.{key}", item)
    else:
        yield path


def behaviour(folder):
    """JSON fields, file keys, and the variables that a run gets."""
    run(GPUSIM, "init", folder / "sim", "2x8192")
    env = {"PATH": os.environ["PATH"], "STOKER_LEDGER": folder / "ledger"}
    env |= {"GPUSIM_DIR": folder / "sim", "LD_LIBRARY_PATH": folder / "sim/lib"}

    def ask(line):
        return run("stoker", *line.split(), cwd=folder, env=env)

    (folder / "a.yaml").write_text(SWEEP)
    torch.save({"w": torch.ones(1)}, folder / "a.pt")
    ask("run a.yaml")
    ask("run a.yaml --name other --set a=2")
    one, other = (own["id"] for own in json.loads(ask("ls --json")))
    yield from fields("json diff", json.loads(ask(f"diff {one} {other} --json")))
    yield from fields(
        "json results", json.loads(ask("results --against a=1 --select max:m --json"))
    )
    ask("rm other --yes")
    checkpoints = ["checkpoint ls a.pt", "checkpoint norm a.pt", "checkpoint diff a.pt a.pt"]
    for line in ["plan a.yaml", "ls", "show", "results", "best", "gpus", "doctor", *checkpoints]:
        if (answer := ask(f"{line} --json")).startswith("["):
            yield from fields(f"json {re.sub(r' a[.].*', '', line)}", json.loads(answer))
    variables = set(re.findall(r"^\w+", ask("logs"), re.MULTILINE)) - {*env, "STOKER_TOKEN"}
    yield from (f"variable {name}" for name in variables)
    for title, text in [("key", "'?': 1"), ("key slurm", "slurm: {'?': 1}")]:
        (folder / "b.yaml").write_text(text)
        for known in re.findall(r"choose from: ([\w, ]+)", ask("plan b.yaml")):
            yield from (f"{title} {key}" for key in known.strip().split(", "))


def python(name, thing):
    """A call that worked still does if each parameter keeps its place, its name and its default."""
    yield name
    if inspect.ismodule(thing):
        for inner in thing.__all__:
            yield from python(f"{name}.{inner}", getattr(thing, inner))
    elif inspect.isclass(thing):
        members = {*vars(thing), *getattr(thing, "__annotations__", ())}
        yield from (f"{name}.{member}" for member in members if not member.startswith("_"))
    if inspect.isfunction(thing) or name.endswith("WarmupCosine"):
        parameters = inspect.signature(thing).parameters.values()
        required = [own.name for own in parameters if own.default is own.empty]
        yield f"{name} requires ({', '.join(required)})"
        for place, own in enumerate(parameters):
            default = "" if own.default is own.empty else f"={own.default!r}"
            yield f"{name} takes {own.name}{default}"
            if own.kind is own.POSITIONAL_OR_KEYWORD:
                yield f"{name} takes {own.name} at {place}"


def is_shown(fact, words):
    """Whether the manual has each name in a fact."""
    head = fact.partition(" requires ")[0].partition("=")[0]
    return set(re.findall(r"-*[A-Za-z_][\w-]*", head)) - OWN_WORDS <= words


def surface():
    """What the program offers, less what the manual does not show."""
    with tempfile.TemporaryDirectory() as folder:
        facts = {*commands(), *behaviour(Path(folder)), *python("stoker", stoker)}
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]
    manual = " ".join(page.read_text() for page in pages if page.stem not in NOT_FOR_USERS)
    words = set(re.findall(r"-*[A-Za-z_][\w-]*", manual))
    return {fact for fact in facts if is_shown(fact, words)}


if __name__ == "__main__":
    before = RELEASED.read_text().splitlines() if RELEASED.exists() else []
    RELEASED.write_text("".join(f"{line}\n" for line in sorted({*before, *surface()})))
