"""What the benchmarks share: the program under test, a scratch folder and simulated GPUs."""

import json
import os
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))


def build() -> Path:
    """Builds the release binary and returns its path."""
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=REPOSITORY, check=True)
    return REPOSITORY / "target/release/stoker"


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def compare(
    title: str, ways: Mapping[str, Callable[[], object]], rounds: int, items: int = 1
) -> None:
    """Prints each way's median time for an item, in alternating rounds, against the first's."""
    times = [[timeit.timeit(way, number=1) for way in ways.values()] for _ in range(rounds)]
    medians = [statistics.median(own) / items for own in zip(*times)]
    print(title)
    for name, median in zip(ways, medians):
        print(f"  {name:24} {median * 1000:8.3f} ms {medians[0] / median:6.1f}x")


@dataclass
class Scratch:
    folder: Path
    env: dict[str, str]

    def start(self, script: str) -> "subprocess.Popen[bytes]":
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            script, shell=True, cwd=self.folder, env=self.env, stdout=quiet, stderr=quiet
        )

    def time(self, script: str) -> float:
        """The seconds that a shell script takes. It must succeed."""
        began = time.perf_counter()
        if code := self.start(script).wait():
            raise SystemExit(f"`{script}` exited with {code}")
        return time.perf_counter() - began

    def measure(self, command: str) -> tuple[float, float]:
        """The seconds and the peak MiB of one command, the latter by GNU time."""
        seconds = self.time(f"env time --format=%M --output=peak {command}")
        return seconds, int((self.folder / "peak").read_text()) / 1024

    def add_gpus(self, *gpus: str) -> None:
        sim = self.folder / "sim"
        gpusim = REPOSITORY / "testing/gpusim/gpusim.py"
        subprocess.run([str(gpusim), "init", str(sim), *gpus], check=True, capture_output=True)
        self.env.pop("CUDA_VISIBLE_DEVICES", None)
        self.env["PATH"] = f"{sim}/bin:{self.env['PATH']}"
        self.env.update(GPUSIM_DIR=str(sim), LD_LIBRARY_PATH=str(sim / "lib"))

    def events(self, *machines: str) -> list[dict[str, Any]]:
        """What the simulated machines in these folders have recorded."""
        logs = [(self.folder / machine / "events.jsonl").read_text() for machine in machines]
        return [json.loads(line) for line in "".join(logs).splitlines()]

    def add_other_process(self, gpu: int, mib: int) -> None:
        """Lets this process stand for another user's idle notebook."""
        (self.folder / f"sim/use/{gpu}/{os.getpid()}-{mib}-0").touch()


@contextmanager
def scratch(stoker: Path) -> Iterator[Scratch]:
    """A folder that holds all the state of whatever runs in it."""
    with tempfile.TemporaryDirectory() as name:
        own = ["STOKER_DIR", "STOKER_LEDGER", "TS_SOCKET", "XDG_STATE_HOME", "XDG_CACHE_HOME"]
        env = {**os.environ, **{key: f"{name}/{key.lower()}" for key in own}, "TMPDIR": name}
        env["PATH"] = f"{stoker.parent}:{env['PATH']}"
        yield Scratch(Path(name), env)
