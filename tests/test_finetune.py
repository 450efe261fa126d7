"""The fine-tuning example, with the real model."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
from conftest import REPOSITORY

# In one process, so that the model is downloaded once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("finetune")]

FETCH = """
from huggingface_hub import hf_hub_download
for name in ["config.json", "generation_config.json", "model.safetensors"]:
    hf_hub_download("distilbert/distilgpt2", name)
"""


@pytest.fixture(autouse=True)
def project(shell, monkeypatch):
    for folder in ["examples", "docs"]:
        shutil.copytree(REPOSITORY / folder, folder)
    with monkeypatch.context() as online:
        online.delenv("HF_HUB_OFFLINE")
        shell.python(FETCH)


def test_the_sweep_lowers_the_perplexity(shell):
    smaller = ["--set", "steps=6", "--set", "max-length=16", "--set", "lr=1e-3"]
    done = shell.on_loopback("stoker", "run", "examples/finetune/sweep.yaml", *smaller)
    assert "evaluate (min perplexity)" in done.stdout
    [row] = shell.json("results", "evaluate")
    assert row["fixed"]["lr"] == 1e-3
    assert row["metrics"]["perplexity"]["n"] == 2
    assert row["metrics"]["perplexity"]["mean"] < row["metrics"]["untrained"]["mean"]


def test_a_resumed_run_ends_where_an_unbroken_one_does(shell):
    script = [
        sys.executable,
        "examples/finetune/train.py",
        "--recipe=examples/finetune/recipe.yaml",
    ]
    script += ["--steps=8", "--save-every=2", "--max-length=16"]
    shell.run(*script)
    unbroken = torch.load("out/last.pt")
    shutil.rmtree("out")
    broken = shell.start(*script)
    shell.wait_until(Path("out/last.pt").exists)
    broken.kill()
    broken.wait()
    assert "step 1 " not in shell.run(*script, "--resume").stdout
    torch.testing.assert_close(torch.load("out/last.pt")["trained"], unbroken["trained"])
    # The checkpoint names its own base model.
    assert "perplexity" in shell.run(*script, "--model=other", "--evaluate=out/last.pt").stdout
