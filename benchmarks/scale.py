#!/usr/bin/env python3
"""How the time and the memory of each command grow from 10,000 runs to 100,000."""

import statistics
from contextlib import ExitStack

from harness import build, scratch

COUNTS = (10_000, 100_000)
# The second `run` finds nothing to do.
ROUNDS = {"plan a.yaml": 5, "run a.yaml": 1, "run a.yaml -j2": 3, "ls": 3, "results": 3}
SWEEP = """
command: echo loss 0.{{seed}} acc 0.{{width}} --out {{run_dir}}
gpus: 0
params: {{epochs: 10, amp: true, model: small}}
grid:
  lr: {{from: 0.001, to: 0.1, step: 0.001}}
  width: {{from: 1, to: {widths}}}
seeds: 5
metrics: {{loss: 'loss ([0-9.]+)', acc: 'acc ([0-9.]+)'}}
goal: max acc
"""

if __name__ == "__main__":
    with ExitStack() as folders:
        places = [folders.enter_context(scratch(build())) for _ in COUNTS]
        for place, count in zip(places, COUNTS):
            (place.folder / "a.yaml").write_text(SWEEP.format(widths=count // 500))
        for line, rounds in ROUNDS.items():
            taken = [[place.measure(f"stoker {line}") for _ in range(rounds)] for place in places]
            small, large = ([statistics.median(own) for own in zip(*each)] for each in taken)
            figures = (
                f"{before:7.2f} to {after:7.2f} {unit} ({after / before:4.1f}x)"
                for before, after, unit in zip(small, large, ["s", "MiB"])
            )
            print(f"{line:15}", *figures)
