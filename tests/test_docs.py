"""Every example in the README and in docs/ is run, and every link and name there exists."""

import functools
import gzip
import re
import shutil
from pathlib import Path

import pytest
import stoker
from conftest import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
# Their examples build on each other, and must print what the page shows.
WALKS = [REPOSITORY / "docs/tutorial.md", REPOSITORY / "docs/guides/paper.md"]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S)


def title(page):
    return str(page.relative_to(REPOSITORY))


BLOCKS = [
    pytest.param(language, text, id=f"{title(page)}-{number}")
    for page in PAGES
    for number, (language, text) in enumerate(blocks(page))
    if language != "text" and page not in WALKS
]
# These build or test the project, as CI does around this test. test_install and test_finetune have
# the rest.
SET_UP = (
    "cargo test",
    "INSTA_",
    "STOKER_CAMPAIGN",
    "STOKER_FUZZ",
    "scripts/",
    "testing/",
    "pip install",
    "stoker run examples/finetune",
)

# The reader's own files, as the examples name them.
TRAINER = """
import os, sys
words = sys.argv[1:]
print("step 1 loss 0.5 val loss 0.6 val acc 0.9 test acc 0.8")
print("eval_loss 0.6 rel_f1_micro 0.7 charts/episodic_return 9")
open(os.environ["STOKER_RUN_DIR"] + "/model.pt", "w")
"""
SWEEP = """
name: lr-search
command: python train.py
params: {lr: 1e-4, method: baseline}
seeds: 2
metrics: [test_acc]
goal: max val_acc
"""
FILES = {
    **dict.fromkeys(["train.py", "eval.py", "test.py", "spert.py", "baselines/run.py"], TRAINER),
    **dict.fromkeys(["run_clm.py", "src/train.py", "cleanrl/ppo.py"], TRAINER),
    "sweep.yaml": SWEEP,
    "wandb.yaml": "program: train.py\nmethod: random\nparameters: {lr: {min: 0.0, max: 1.0}}",
    "train.conf": "label = a",
    "commands.txt": "true",
    "books/a.txt": "A book.",
    "web.jsonl": '{"text": "a", "content": "b"}',
    "out/a/best.pt": "",
    "out/a/args.json": "{}",
}
CONTEXT = """
import argparse, stoker
parser, train = argparse.ArgumentParser(), print
parser.add_argument("--lr", type=float, default=0.1)
"""
MODEL = """
from transformers import GPT2Config, GPT2Model
model, step, loss = GPT2Model(GPT2Config(n_embd=12, n_layer=8)), 1, 0.5
"""


@pytest.fixture
def project(shell, monkeypatch):
    for name, text in FILES.items():
        shell.write(name, text)
    Path("web.jsonl.gz").write_bytes(gzip.compress(FILES["web.jsonl"].encode()))
    shutil.copytree(REPOSITORY / "examples", "examples")
    for program in ["bin/jupyter", "bin/mail", "bin/curl"]:
        shell.write(program, "#!/bin/sh")
        Path(program).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")


@pytest.mark.parametrize(("language", "text"), BLOCKS)
def test_an_example_runs(language, text, shell, project, request):
    if language == "yaml":
        is_whole = re.search(r"^(command|experiments):", text, re.M)
        shell.write("example.yaml", text if is_whole else f"command: python train.py\n{text}")
        # On the CPU its count of GPUs would be 0.
        if on_gpus := "{gpus}" in text:
            shell.add_gpus("2x24000")
        shell.run("stoker", "run", "example.yaml", "--grace=0", *["--cpu"] * (not on_gpus))
    elif language == "ini":
        shell.write("example.conf", text)
        shell.run("stoker", "run", "example.conf", "--", "python", "spert.py")
    elif language == "python":
        shell.write("example.py", CONTEXT + MODEL * ("model" in text) + text)
        if "lr-search" in text:
            shell.run("stoker", "run", "sweep.yaml")
        shell.run("python", "example.py")
    elif "./edit" in text:
        check_that_only_better_changes_stay(shell, text)
    elif "python train.py" in text and "stoker" not in text:
        shell.write("example.txt", text)
        shell.run("stoker", "run", "example.txt")
    else:
        if "--on slurm" in text:
            request.getfixturevalue("cluster")
        shell.run("stoker", "run", "sweep.yaml", "--seeds=1")
        (first,) = shell.json("ls")
        lines = [line for line in text.splitlines() if not line.startswith(SET_UP)]
        script = "\n".join(lines).replace("cargo run --", "stoker").replace("4k7q", first["id"])
        shell.run("bash", "-eo", "pipefail", "-c", script)


def check_that_only_better_changes_stay(shell, loop):
    shell.write("train.py", "import random\nLOSS = 5\nprint('val loss', LOSS + random.random())")
    shell.write("edit", '[ $1 = wider ] && to=1 || to=9; sed -i "s/^LOSS.*/LOSS = $to/" train.py')
    Path("edit").chmod(0o755)
    user = "git config user.name t; git config user.email t@localhost"
    shell.run("bash", "-ec", f"git init; {user}; git add train.py; git commit -m first\n{loop}")
    assert shell.run("git", "log", "--format=%s").stdout.split() == ["wider", "first"]
    assert "LOSS = 1" in Path("train.py").read_text()


@pytest.mark.parametrize("page", WALKS, ids=title)
def test_a_walk_through_prints_what_it_shows(shell, page):
    shutil.copytree(REPOSITORY / "examples", "examples")
    script, shown = "exec 2>&1\n", []
    for language, text in blocks(page):
        if language == "text":
            shown += text.splitlines()
        else:
            script += text if language == "sh" else f"cat > sweep.yaml <<'END'\n{text}END\n"
    rest = shell.run("bash", "-ec", script).stdout
    for line in shown:
        _, found, rest = rest.partition(line)
        assert found, line


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_links_and_python_names_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
    for name in re.findall(r"`stoker\.(?!db)([\w.]+)", page.read_text()):
        assert functools.reduce(getattr, name.split("."), stoker)
