#!/usr/bin/env python3
"""The time to plan 100,000 runs, and to make the table of 10,000."""

import statistics

from harness import build, scratch

ROUNDS = 7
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
    with scratch(build()) as place:
        (place.folder / "large.yaml").write_text(SWEEP.format(widths=200))
        (place.folder / "small.yaml").write_text(SWEEP.format(widths=20))
        place.time("stoker run small.yaml")
        for runs, line in [
            (100_000, "stoker plan large.yaml"),
            (100_000, "stoker plan large.yaml --json"),
            (10_000, "stoker results"),
            (10_000, "stoker results --json"),
        ]:
            median = statistics.median(place.time(line) for _ in range(ROUNDS))
            print(f"{line:30} {runs:7,} runs  {median:.2f} s")
