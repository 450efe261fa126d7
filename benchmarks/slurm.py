#!/usr/bin/env python3
"""Time the `sweep` workload on a real two-node Slurm with simulated GPUs. It needs root."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY, Scratch, build, scratch
from packing import GPU_MIB, WORKLOADS

(FAMILY,) = WORKLOADS["sweep"]
NODES = ["node1", "node2"]
# The nodes are one machine, so each must be told which GPUs and which ledger are its own.
SETUP = "export GPUSIM_DIR=$TMPDIR/$SLURMD_NODENAME STOKER_LEDGER=$TMPDIR/$SLURMD_NODENAME/ledger"
WAYS = ["array", "submitit", "workers", "workers-declared"]


def with_submitit() -> None:
    import submitit

    executor = submitit.SlurmExecutor("submitit")
    executor.update_parameters(gres="gpu:1", time=10, setup=[SETUP])
    commands = [[*FAMILY.command().split(), "--tag", tag] for tag in FAMILY.tags()]
    for job in executor.map_array(subprocess.check_call, commands):
        job.result()


def write_input(way: str, place: Scratch) -> str:
    """Returns the shell line that does the work."""
    if way == "submitit":
        return f"{sys.executable} {Path(__file__).resolve()} --submitit"
    pool = {} if way == "array" else {"workers": len(NODES), "worker_gpus": 2}
    sweep = {
        "command": FAMILY.command(),
        "grid": {"tag": FAMILY.tags()},
        "memory": FAMILY.mib if way.endswith("declared") else None,
        "slurm": {"setup": SETUP, **pool},
    }
    (place.folder / "work.json").write_text(json.dumps(sweep))
    return "stoker run work.json --on slurm"


def measure(way: str, stoker: Path) -> str:
    cluster = REPOSITORY / "testing/slurm-cluster"
    with scratch(stoker) as place:
        place.add_gpus(f"2x{GPU_MIB}")
        place.env["SLURM_CONF"] = os.fspath(place.folder / "slurm/slurm.conf")
        place.time(f"for node in {' '.join(NODES)}; do cp -a sim $node; done; {cluster} up slurm")
        try:
            seconds = place.time(write_input(way, place))
        finally:
            place.time(f"{cluster} down slurm")
        events = place.events(*NODES)
    done = [event["tag"] for event in events if event["event"] == "done"]
    return (
        f"{way:17} {seconds:6.1f} s  {len(set(done))} of {FAMILY.runs} done, "
        f"{len(done) - len(set(done))} twice, "
        f"{sum(event['event'] == 'oom' for event in events)} out of memory"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--submitit", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.submitit:
        with_submitit()
    else:
        binary = build()
        for way in args.ways:
            print(measure(way, binary), flush=True)
