#!/usr/bin/env python3
"""Time launchers on four simulated GPUs, against each workload's lower bound.

A launcher is told nothing, or with "-declared" each run's true memory.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from harness import build, scratch


class Family(NamedTuple):
    name: str
    runs: int
    mib: int
    util: int
    seconds: float

    def command(self) -> str:
        return f"train --mem {self.mib} --util {self.util} --seconds {self.seconds} --delay {DELAY}"

    def tags(self) -> list[str]:
        return [f"{self.name}-{number}" for number in range(self.runs)]


GPUS = 4
GPU_MIB = 24576
OTHERS_MIB = 14000
DELAY = 0.1
WORKLOADS = {
    "sweep": [Family("small", 120, 3000, 15, 4)],
    "mixed": [
        Family("small", 48, 3000, 15, 4),
        Family("medium", 20, 7000, 30, 4),
        Family("large", 6, 15000, 90, 4),
    ],
    "lengths": [Family("short", 120, 3000, 15, 2), Family("long", 12, 3000, 15, 20)],
}
LAUNCHERS = ["stoker", "stoker-declared", "gpusched", "gpusched-declared"]


def lower_bound(families: list[Family]) -> float:
    """No schedule beats the GPUs' total compute, their total free memory, or the longest run."""
    compute = sum(f.runs * f.seconds * f.util for f in families) / (GPUS * 100)
    memory = sum(f.runs * f.seconds * f.mib for f in families) / (GPUS * GPU_MIB - OTHERS_MIB)
    return DELAY + max(compute, memory, *(f.seconds for f in families))


def write_input(launcher: str, families: list[Family], folder: Path) -> str:
    """Writes the launcher's input into the folder, and returns the shell line that runs it."""
    name, _, declared = launcher.partition("-")
    if name == "stoker":
        experiments = [
            {"name": f.name, "command": f.command(), "grid": {"tag": f.tags()}}
            | ({"memory": f.mib} if declared else {})
            for f in families
        ]
        (folder / "work.json").write_text(json.dumps({"experiments": experiments}))
        return "stoker run work.json"
    lines = [
        f"{f'[vram={f.mib} retries=2] ' if declared else ''}{f.command()} --tag {tag}\n"
        for f in families
        for tag in f.tags()
    ]
    (folder / "work.txt").write_text("".join(lines))
    return "gpusched work.txt --poll 0.1"


def measure(launcher: str, workload: str, stoker: Path) -> str:
    families = WORKLOADS[workload]
    with scratch(stoker) as place:
        place.add_gpus(f"{GPUS}x{GPU_MIB}")
        place.add_other_process(0, OTHERS_MIB)
        seconds = place.time(write_input(launcher, families, place.folder))
        events = place.events("sim")
    done = len({event["tag"] for event in events if event["event"] == "done"})
    return (
        f"{workload:6} {launcher:18} {seconds:6.1f} s  {seconds / lower_bound(families):.2f}x  "
        f"{done} of {sum(family.runs for family in families)} done, "
        f"{sum(event['event'] == 'oom' for event in events)} out of memory"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--launchers", nargs="+", choices=LAUNCHERS, default=LAUNCHERS[:2])
    args = parser.parse_args()
    binary = build()
    for workload in args.workloads:
        for launcher in args.launchers:
            print(measure(launcher, workload, binary), flush=True)
