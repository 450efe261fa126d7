#!/usr/bin/env python3
"""`stoker checkpoint` on 500 MB, beside `cp` and torch, with the input in the page cache."""

import os
import statistics

import torch
from harness import CORES, build, scratch
from safetensors.torch import save_file

ROUNDS = 7
TORCH = "python -c \"import torch; s = torch.load('a.pt'); {}\""
GROUPS = {
    "strip": {
        "cp": "cp a.pt out",
        "stoker": "stoker checkpoint strip a.pt -o out",
        "stoker, safetensors": "stoker checkpoint strip b.safetensors -o out",
        "torch": TORCH.format("torch.save({k[7:]: v for k, v in s.items()}, 'out')"),
    },
    "norm": {
        "stoker, 1 thread": "stoker checkpoint norm a.pt -j 1",
        f"stoker, {CORES} threads": "stoker checkpoint norm a.pt",
        "torch": TORCH.format("sum(v.norm() ** 2 for v in s.values())"),
    },
    "diff": {
        "stoker, 1 thread": "stoker checkpoint diff a.pt b.safetensors -j 1",
        f"stoker, {CORES} threads": "stoker checkpoint diff a.pt b.safetensors",
        "stoker, transposed": "stoker checkpoint diff a.pt c.pt",
        "torch": TORCH.format("t = torch.load('c.pt'); sum(s[k].dist(t[k]) ** 2 for k in s)"),
    },
}

if __name__ == "__main__":
    with scratch(build()) as place:
        state = {f"module.layer{n}.weight": torch.randn(1000, 1000) for n in range(125)}
        torch.save(state, place.folder / "a.pt")
        save_file(state, place.folder / "b.safetensors")
        torch.save({k: v.T.contiguous().T for k, v in state.items()}, place.folder / "c.pt")

        def measure(line: str) -> tuple[float, float]:
            (place.folder / "out").unlink(missing_ok=True)
            os.sync()
            return place.measure(line)

        for title, lines in GROUPS.items():
            print(title)
            rounds = [[measure(line) for line in lines.values()] for _ in range(ROUNDS)]
            for name, own in zip(lines, zip(*rounds)):
                seconds, mib = (statistics.median(column) for column in zip(*own))
                print(f"  {name:24} {seconds:6.2f} s {mib:6.0f} MiB")
