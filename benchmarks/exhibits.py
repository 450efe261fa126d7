#!/usr/bin/env python3
"""How long a table or a figure of 10,000 runs takes."""

import statistics

from harness import build, scratch

ROUNDS = 7
SWEEP = """
command: seq 50 | awk '{ print "step", $1, "val_acc", $1 * sin({lr} + {seed} * {method}) }'
shell: true
style: none
gpus: 0
grid:
  method: [1, 2, 3, 4, 5]
  dataset: [w, x, y, z]
  lr: {from: 0.001, to: 0.1, step: 0.001}
seeds: 5
goal: max val_acc
"""
COMMANDS = [
    "results --rows method --columns dataset --mean --format latex",
    "results --rows method,lr --columns dataset",
    "plot --color method",
    "plot --color method -o curves.pdf",
    "plot --color method --x lr -o rates.pdf",
    "plot --color method --x lr -o rates.png",
]

if __name__ == "__main__":
    with scratch(build()) as place:
        (place.folder / "a.yaml").write_text(SWEEP)
        place.time("stoker run a.yaml")
        for command in COMMANDS:
            seconds = statistics.median(place.time(f"stoker {command}") for _ in range(ROUNDS))
            print(f"{command:65}{seconds:5.2f} s", flush=True)
