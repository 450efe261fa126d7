#!/usr/bin/env python3
"""How long a whole `stoker run` takes with each feature, at its usual size and at ten times it."""

import json
from collections.abc import Callable
from typing import Any

from harness import Scratch, build, scratch

Sweep = dict[str, Any]
NOISE = "awk 'BEGIN { srand({seed} % 9973 + {x}); print \"loss\", {x} / 1000 + rand() }'"
COMMIT = "git add . && git -c user.name=test -c user.email=test@localhost commit --quiet -m next"


def written_files(place: Scratch, size: int) -> Sweep:
    return {"command": f"mkdir out && cd out && seq {size} | xargs touch", "seeds": 4}


def edited_parameters(place: Scratch, size: int) -> Sweep:
    names = [f"rate_{n}" for n in range(size)]
    source = "".join(f"{name} = 0\n" for name in names) + f"print('loss', {' + '.join(names)})"
    (place.folder / "project/train.py").write_text(source)
    sweep = {"command": "python3 -S train.py", "shell": False, "style": None}
    return sweep | {"params": dict.fromkeys(names, 1), "grid": {names[0]: list(range(20))}}


def compared_versions(place: Scratch, size: int) -> Sweep:
    for number in range(1000):
        (place.folder / f"project/part{number}.sh").write_text(f"LOSS={number}\n")
    place.time("cd project && git init --quiet")
    for number in range(size):
        place.time(f"cd project && {COMMIT} && sed -i 's/$/{number % 10}/' part?.sh part??.sh")
    compare = [f"HEAD~{number}" for number in range(size)]
    return {"command": ". ./part1.sh; echo loss $LOSS", "compare": compare, "seeds": 4}


def points_with_auto_seeds(place: Scratch, size: int) -> Sweep:
    grid = {"x": list(range(size))}
    return {"command": NOISE, "grid": grid, "seeds": "auto", "budget": f"{3 * size} runs"}


def searched_points(place: Scratch, size: int) -> Sweep:
    search = {key: {"uniform": [0, 1]} for key in "abc"}
    return {"command": "echo loss {a}", "search": search, "count": size}


def ablated_cases(place: Scratch, size: int) -> Sweep:
    cases = [{}, *({f"part_{n}": 0} for n in range(size - 1))]
    return {"command": NOISE.replace("{x}", "1"), "cases": cases, "seeds": 5}


def filtered_points(place: Scratch, size: int) -> Sweep:
    grid = {"x": list(range(size // 100)), "y": list(range(100))}
    return {"command": "echo loss {x}", "grid": grid, "only_if": "x + y < 5"}


USUAL_SIZES: dict[Callable[[Scratch, int], Sweep], int] = {
    written_files: 1000,
    edited_parameters: 10,
    compared_versions: 2,
    points_with_auto_seeds: 20,
    searched_points: 50,
    ablated_cases: 10,
    filtered_points: 10_000,
}

if __name__ == "__main__":
    stoker = build()
    for feature, usual in USUAL_SIZES.items():
        seconds = []
        for size in [usual, 10 * usual]:
            with scratch(stoker) as place:
                (place.folder / "project").mkdir()
                sweep = {"shell": True, "style": "none", "gpus": 0, **feature(place, size)}
                sweep |= {} if feature is written_files else {"goal": "min loss"}
                given = {key: value for key, value in sweep.items() if value is not None}
                (place.folder / "a.json").write_text(json.dumps(given))
                seconds.append(place.time("cd project && stoker run ../a.json"))
        print(f"{usual:6} {feature.__name__:24} {seconds[0]:6.2f} s, tenfold {seconds[1]:6.2f} s")
