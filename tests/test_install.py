"""One install gives the package and the native command, from every source, with pip and uv."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import REPOSITORY

# In one process, since they share their sources and one build folder.
pytestmark = [pytest.mark.install, pytest.mark.xdist_group("install")]


def run(*words, cwd=None):
    subprocess.run([str(word) for word in words], check=True, cwd=cwd)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The working tree as a repository of its own, as an sdist, and as a wheel made of that."""
    folder = tmp_path_factory.mktemp("sources")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / "tree" / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in [["init"], ["add", "."], [*identity, "commit", "--message", "all"]]:
        run("git", *words, cwd=folder / "tree")
    run("uv", "build", "--quiet", "--python", sys.executable, "--out-dir", folder, folder / "tree")
    (wheel,) = folder.glob("*-cp39-abi3-*.whl")
    (sdist,) = folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://{folder}/tree"}


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_install(sources, source, installer, tmp_path, shell, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = tmp_path / "venv/bin/python"
    command = tmp_path / "venv/bin/stoker"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    if installer == "pip":
        run(
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            "--no-cache-dir",
            sources[source],
        )
    else:
        run("uv", "pip", "install", "--quiet", "--no-cache", "--python", python, sources[source])

    assert command.read_bytes()[:4] == b"\x7fELF"
    version = shell.run(python, "-c", "import stoker; print(stoker.__version__)").stdout
    assert shell.run(command, "--version").stdout == f"stoker {version}"
    assert list(tmp_path.glob("venv/lib/*/site-packages/stoker/py.typed"))
    monkeypatch.setenv("PATH", os.defpath)
    shell.write(
        "t.py",
        "import argparse, stoker\n"
        "stoker.launch(lambda _: print(stoker.run_dir()), argparse.ArgumentParser())",
    )
    assert ".stoker/runs/" in shell.run(python, "t.py").stdout
    shell.write("s.py", "import stoker, sys\nstoker.log(1, loss=float(sys.argv[2]))")
    search = ["--search=x=uniform:0,1", "--count=3", "--goal=min loss"]
    assert "3 points" in shell.run(command, "run", *search, "--", python, "s.py").stdout
