"""What a release offered and stored still works."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import surface
from conftest import skip

STORES = sorted(surface.RELEASED.parent.glob("store-*.tar.gz"))
INTERRUPTED = sorted(surface.RELEASED.parent.glob("interrupted-*.tar.gz"))
VERSIONS = sorted(surface.RELEASED.parent.glob("versions-*.tar.gz"))
QUESTIONS = {"ls": [], "results": [], "show": ["train", "--where=lr=0.9", "--where=seed=1"]}


def test_the_surface_has_lost_nothing_and_all_of_it_is_on_record():
    released = set(surface.RELEASED.read_text().splitlines())
    today = surface.surface()
    assert not released - today, "programs that use these would break"
    assert not sorted(today - released), "if these are meant to be public, run tests/surface.py"


def test_a_store_of_this_format_is_kept(shell):
    shell.run("stoker", "run", "--", "true")
    with closing(sqlite3.connect(".stoker/stoker.db")) as database:
        (latest,) = database.execute("PRAGMA user_version").fetchone()
    assert {path.name for path in STORES} == {f"store-{n + 1}.tar.gz" for n in range(latest)}


def assert_holds(found, wanted):
    """Fields may have been added."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_holds(found[key], value)
    elif isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            assert_holds(*pair)
    else:
        assert found == wanted


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def old(request, shell, monkeypatch):
    """Unpacks a store, and checks what a way of calling stoker says of it."""
    shell.run("tar", "--extract", "--no-same-owner", "--file", request.param)
    shell.add_gpus("2x8192")
    # So that no real cluster is asked about the store's job.
    shell.write("bin/squeue", "#!/bin/sh\nexit 1")
    Path("bin/squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")

    def check(*stoker):
        for command, words in QUESTIONS.items():
            said = shell.run(*stoker, command, "--json", *words).stdout
            then = Path(f"{command}.json").read_text()
            here = said.replace(str(Path.cwd()), "/mnt/project")
            assert_holds(json.loads(here), json.loads(then))

    return check


def test_an_old_store_opens_whole_and_its_sweeps_go_on(shell, old):
    old("stoker")
    assert (
        shell.run("stoker", "logs", "train", "--where=lr=0.1", "--where=seed=2").stdout
        == "loss 9\nloss 0.12\n"
    )
    Path("mended").touch()
    shell.run("stoker", "run", "sweep.yaml")
    assert sorted(Path("ran").read_text().split()) == ["0.9", "0.9", "test", "test", "test", "test"]
    shell.start("stoker", "resume")
    shell.wait_until(lambda: shell.json("ls", "left")[3]["state"] == "succeeded")


def test_an_old_store_that_may_not_be_written_opens_too(shell, old):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if shell.start(*unshare, "true").wait():
        skip("this machine allows no mount namespace")
    before = shutil.copy(".stoker/stoker.db", "before")
    old(*unshare, "sh", "-c", 'mount --bind -o ro .stoker .stoker && exec stoker "$@"', "-")
    assert Path(".stoker/stoker.db").read_bytes() == Path(before).read_bytes()


@pytest.mark.parametrize("store", VERSIONS, ids=lambda path: path.name)
def test_an_old_stores_versions_and_files_still_count(shell, store):
    shell.run("tar", "--extract", "--no-same-owner", "--file", store)
    for command in ["ls", "results"]:
        said = shell.run("stoker", command, "--json").stdout.replace(
            str(Path.cwd()), "/mnt/project"
        )
        assert_holds(json.loads(said), json.loads(Path(f"{command}.json").read_text()))
    assert "started" not in shell.run("stoker", "run", "sweep.yaml").stderr
    assert "lr=2" in shell.run("stoker", "results", "ablation").stdout

    # The trainer fails if it sees the checkpoint of an old run.
    shell.write("model.py", "LOSS = 2")
    done = shell.run("stoker", "run", "sweep.yaml")
    assert "model.py changed" in done.stderr and "your changes lower loss by 3.00" in done.stdout


def identity(pid):
    """How a store names a live process of this host."""
    start = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    return {
        "host": os.uname().nodename,
        "boot": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "namespace": Path("/proc/self/ns/pid").stat().st_ino,
        "process": {"pid": pid, "start": int(start)},
    }


@pytest.mark.parametrize("store", INTERRUPTED, ids=lambda path: path.name)
def test_an_old_launchers_attempt_is_adopted_and_its_queue_goes_on_elsewhere(shell, store):
    shell.run("tar", "--extract", "--no-same-owner", "--file", store)
    shell.add_gpus("2x8192")
    (attempt,) = [
        path for path in Path(".stoker/attempts").iterdir() if not (path / "outcome.json").exists()
    ]
    # It stands in for the old supervisor, and writes the outcome that that wrote.
    supervisor = shell.start("sh", "-c", f"read go; mv outcome.json {attempt}")
    started = json.loads((attempt / "started").read_text())
    (attempt / "started").write_text(json.dumps(started | {"supervisor": identity(supervisor.pid)}))
    dead = identity(os.getpid()) | {"boot": "earlier"}
    with closing(sqlite3.connect(".stoker/stoker.db")) as database, database:
        database.execute(
            "UPDATE launches SET launcher = ? WHERE launcher NOT NULL", [json.dumps(dead)]
        )

    launcher = shell.start("stoker", "resume")
    assert any("adopted 1 attempt" in line for line in launcher.stderr)
    assert [run["state"] for run in shell.json("ls", "eval")] == ["running", "queued", "queued"]
    supervisor.stdin.write("go\n")
    supervisor.stdin.flush()
    assert launcher.wait() == 0
    assert Path("judged").read_text().split() == ["1", "2", "3"]
    assert [run["attempts"] for run in shell.json("ls")] == [1] * 6
