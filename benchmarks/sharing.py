#!/usr/bin/env python3
"""Two users' shares of simulated GPUs, and sixteen launchers on one store."""

import argparse
import json
import os
import shutil
import statistics
import time
from pathlib import Path

from harness import build, scratch

LAUNCHERS = 16
RUNS = 4000
ROUNDS = 5
TRAIN = "train --mem {mib} --util {util} --seconds 4 --delay 0.1"
# Runs that fill a GPU, and runs of which six share one.
KINDS = {"large": (20000, 90, 30), "small": (3000, 15, 150)}
HEAD_START = 2
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def shares(stoker: Path, gpus: int, kind: str) -> str:
    """The later user's share of the GPU time, from their arrival until one queue is empty."""
    mib, util, runs = KINDS[kind]
    with scratch(stoker) as place:
        place.add_gpus(f"{gpus}x24576")
        launchers = []
        for user in range(2):
            home = place.folder / f"user{user}"
            home.mkdir()
            shutil.copy(stoker, home / "stoker")
            tags = [f"{user}-{number}" for number in range(runs)]
            sweep = {"command": TRAIN.format(mib=mib, util=util), "memory": mib}
            (home / "work.json").write_text(json.dumps(sweep | {"grid": {"tag": tags}}))
        place.time("touch sim/events.jsonl; chmod -R a+rwX .")
        # Without root the two are one user's stores, which share by the same rule.
        for user, prefix in enumerate(["", NOBODY if os.geteuid() == 0 else ""]):
            arrived = time.time()
            line = f"cd user{user}; STOKER_DIR=store {prefix} ./stoker run work.json"
            launchers.append(place.start(line))
            time.sleep(HEAD_START)
        if any(launcher.wait() for launcher in launchers):
            raise SystemExit("a sweep has failed")
        events = place.events("sim")
    times: dict[str, list[float]] = {}
    for event in events:
        times.setdefault(event["tag"], []).append(event["time"])
    spans = [[(own[0], own[-1]) for tag, own in times.items() if tag[0] == user] for user in "01"]
    until = min(max(began for began, _ in own) for own in spans)
    used = [
        sum(max(0, min(end, until) - max(began, arrived)) for began, end in own) for own in spans
    ]
    return f"{gpus} GPUs, {kind} runs: the later user has {used[1] / sum(used):.0%}"


def seconds(stoker: Path, launchers: int, are_same: bool) -> float:
    """The time for all the runs, which the launchers have in common or divide among them."""
    each = RUNS if are_same else RUNS // launchers
    with scratch(stoker) as place:
        for number in range(launchers):
            first = 0 if are_same else number * each
            sweep = {"command": "/bin/true", "grid": {"i": list(range(first, first + each))}}
            (place.folder / f"{number}.json").write_text(json.dumps(sweep))
        return place.time(f"ls *.json | xargs -n1 -P{launchers} stoker run --cpu")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["users", "launchers"])
    args = parser.parse_args()
    binary = build()
    if args.part == "users":
        for gpus, kind in [(4, "large"), (3, "large"), (4, "small")]:
            print(shares(binary, gpus, kind), flush=True)
    else:
        ways = {"one": (1, True), "own sweeps": (LAUNCHERS, False), "same sweep": (LAUNCHERS, True)}
        rounds = [[seconds(binary, *way) for way in ways.values()] for _ in range(ROUNDS)]
        medians = [statistics.median(own) for own in zip(*rounds)]
        for name, median in zip(ways, medians):
            print(f"{name:12} {median:5.1f} s  {median / medians[0]:.2f}x")
