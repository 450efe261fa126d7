#!/usr/bin/env python3
"""JPEG files to normalised 224 x 224 tensors, beside Pillow and torchvision's own decoder."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import peers
import samples
import torch
from harness import CORES, compare
from stoker import image
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

SIZE = 224
pillow = peers.pillow_pipeline(SIZE)
steps = v2.Compose(
    [v2.Resize((SIZE, SIZE)), v2.ToDtype(torch.float32, True), v2.Normalize(peers.MEAN, peers.STD)]
)


def torchvision(path: Path) -> Any:
    return steps(decode_image(str(path), ImageReadMode.RGB))


def measure(title: str, paths: list[Path], rounds: int) -> None:
    apart = max(float(abs(pillow(path).numpy() - image.load(path, SIZE)).max()) for path in paths)
    print(f"{title}: at most {apart * min(peers.STD) * 255:.2f} levels from Pillow")
    singly = {
        "Pillow": lambda: all(pillow(path) is not None for path in paths),
        "torchvision": lambda: all(torchvision(path) is not None for path in paths),
        "stoker": lambda: all(image.load(path, SIZE) is not None for path in paths),
    }
    compare("an image, on one thread", singly, rounds, len(paths))
    with ThreadPoolExecutor(CORES) as pool:
        batches = {
            "Pillow": lambda: torch.stack(list(pool.map(pillow, paths))),
            "torchvision": lambda: torch.stack(list(pool.map(torchvision, paths))),
            "stoker": lambda: image.load_batch(paths, SIZE),
        }
        compare(f"an image of a batch, on {CORES} threads", batches, rounds, len(paths))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        measure("500 x 375", samples.photographs(Path(folder), (500, 375)) * 4, 21)
        measure("4000 x 3000", samples.photographs(Path(folder), (4000, 3000)), 3)
