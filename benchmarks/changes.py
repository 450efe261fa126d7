#!/usr/bin/env python3
"""How the commands that change a queue grow with it, and how long each keeps the store locked."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from harness import Scratch, build, scratch

COUNTS = [10_000, 100_000]
# Its first run stops the launcher, which leaves all runs queued.
SWEEP = """
command: kill $(cat launcher); sleep 60
shell: true
style: none
gpus: 0
grid: {{lr: {{from: 1, to: {points}}}}}
seeds: 5
"""
LINES = [
    "run a.yaml -j1",
    "set --priority 2",
    "pause",
    "cancel --all",
    "clean --all --yes",
    "rm --all --yes",
]


def lock_wait(database: Path) -> float:
    """The seconds until another writer gets the store, if it asks every millisecond."""
    began = time.perf_counter()
    with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as connection:
        while True:
            try:
                connection.execute("BEGIN IMMEDIATE")
                return time.perf_counter() - began
            except sqlite3.OperationalError:
                time.sleep(0.001)


def measure(place: Scratch, line: str) -> tuple[float, float]:
    """The seconds that a command takes, and the longest that it keeps another writer waiting."""
    database = Path(place.env["STOKER_DIR"], "stoker.db")
    began, longest = time.perf_counter(), 0.0
    command = place.start(f"echo $$ > launcher; exec stoker {line}")
    while command.poll() is None:
        longest = max(longest, lock_wait(database) if database.exists() else 0)
        time.sleep(0.02)
    if command.returncode not in (0, 143):
        raise SystemExit(f"`{line}` exited with {command.returncode}")
    return time.perf_counter() - began, longest


if __name__ == "__main__":
    stoker = build()
    for count in COUNTS:
        with scratch(stoker) as place:
            (place.folder / "a.yaml").write_text(SWEEP.format(points=count // 5))
            for line in LINES:
                seconds, locked = measure(place, line)
                print(
                    f"{count:7} {line:18} {seconds:6.2f} s, locked for {locked:.2f} s", flush=True
                )
