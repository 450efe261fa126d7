#!/usr/bin/env python3
"""Makes the README's pictures, from a made-up sweep on simulated GPUs. It needs tmux and Chromium.

PYTHONPATH=testing:benchmarks "$(scripts/environment)/bin/python" scripts/pictures.py
"""

import io
import json
import re
import subprocess
import time
from collections.abc import Callable

from browser import chromium
from harness import REPOSITORY, Scratch, build, scratch
from playwright.sync_api import Page
from rich.console import Console
from rich.terminal_theme import DIMMED_MONOKAI
from rich.text import Text

PICTURES = REPOSITORY / "docs/pictures"
COLUMNS = 120
ROWS = 34

SWEEP = """
name: resnet
command: python3 train.py
params: {epochs: 60}
grid:
  lr: [3e-4, 1e-3, 3e-3, 1e-2, 1e-1]
  width: [64, 128, 256]
seeds: 3
metrics: {accuracy: 'acc ([0-9.]+)', loss: 'loss ([0-9.]+)'}
goal: max accuracy
"""

TRAINER = """
import math, random, subprocess, sys, time
given = dict(zip(sys.argv[1::2], map(float, sys.argv[2::2])))
lr, width, random = given["--lr"], given["--width"], random.Random(str(given))
subprocess.Popen(f"train --mem {1500 + int(width) * 22} --util 24 --seconds 99".split())
best = 0.93 - 0.07 * math.log10(lr / 3e-3) ** 2 - 4 / width + random.gauss(0, 0.012)
for epoch in range(1, 61):
    time.sleep(0.1 + width / 2000)
    done = 1 - math.exp(-epoch / (7 + 0.004 / lr))
    loss = 2.3 - (1.25 + best) * done + abs(random.gauss(0, 0.03))
    print(f"epoch {epoch:2}  loss {loss:.4f}  val acc {best * done + random.gauss(0, 0.008):.4f}")
    if lr > 0.05 and width > 200 and epoch == 19:
        sys.exit("FloatingPointError: the loss is nan")
"""


def wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.2)


def output(place: Scratch, *words: str) -> str:
    return subprocess.check_output(words, cwd=place.folder, env=place.env, text=True)


def terminal(place: Scratch) -> str:
    """`stoker top`, half-way through the sweep, with its colours."""
    tmux = ["tmux", "-u", "-S", str(place.folder / "tmux")]
    output(place, *tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "stoker top")
    try:
        succeeded = ["stoker", "ls", "--json", "--state", "succeeded"]
        wait_until(lambda: len(json.loads(output(place, *succeeded))) >= 21)
        time.sleep(2)
        return output(place, *tmux, "capture-pane", "-p", "-e", "-N")
    finally:
        output(place, *tmux, "kill-server")


def photograph_terminal(page: Page, screen: str) -> None:
    # The converter cannot reverse default colours, as the chosen line has.
    screen = re.sub(r"\x1b\[(0;)?7m(\x1b\[[34]9m)*", "\x1b[0;30;47m", screen)
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen.removesuffix("\n")), no_wrap=True)
    style = "font: 13px/1.25 'DejaVu Sans Mono'; padding: 12px; width: fit-content"
    form = f'<pre style="{style}; color: {{foreground}}; background: {{background}}">{{code}}</pre>'
    page.set_content(
        console.export_html(theme=DIMMED_MONOKAI, code_format=form, inline_styles=True)
    )
    page.locator("pre").screenshot(path=PICTURES / "top.png")


def draw_figure(place: Scratch) -> None:
    """That of the guide to a paper."""
    (place.folder / "examples").symlink_to(PICTURES.parent.parent / "examples")
    place.time("stoker run examples/optimizers/study.yaml")
    place.time(f"stoker plot main --x lr -o {PICTURES / 'figure.png'}")


def main() -> None:
    with scratch(build()) as place, chromium() as browser:
        place.env.update(TERM="xterm-256color", STOKER_DIR=str(place.folder / ".stoker"))
        place.add_gpus("4x24576")
        place.add_other_process(3, 14_000)
        (place.folder / "sweep.yaml").write_text(SWEEP)
        (place.folder / "train.py").write_text(TRAINER)
        launcher = place.start("stoker run sweep.yaml")
        screen = terminal(place).replace(f"{place.folder}/", "")
        launcher.wait()
        place.time("stoker report")

        page = browser.new_page(viewport={"width": 1200, "height": 1370})
        page.goto((place.folder / "report.html").as_uri())
        page.wait_for_function("[...Plot.all].slice(0, 4).every(plot => !plot.isStale)")
        page.screenshot(path=PICTURES / "report.png")
        photograph_terminal(page, screen)
        draw_figure(place)


if __name__ == "__main__":
    main()
