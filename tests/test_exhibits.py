"""Figures and tables as a paper gets them: read by Poppler, and compiled by LaTeX."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import stoker
from conftest import skip
from PIL import Image

# Each would do something in LaTeX, in SVG or in a terminal, were it not kept as text.
NAMES = [r"$x_1$ & \input{a b} 5% #^~", "</text><script>&amp;", "[λ]--\x1b[31m"]
DOCUMENT = r"\documentclass{article}%s\begin{document}\input{table}\end{document}"


@pytest.fixture
def study(shell):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        skip("LaTeX or Poppler is not installed")
    sweep = {
        "command": "for s in 1 2 3; do echo step $s loss {lr}{seed}$s acc 0.{seed}$s; done",
        "shell": True,
        "style": "none",
        "grid": {"method": NAMES, "data_set": ["a_1", "b"], "lr": [0.01, 0.1]},
        "seeds": [1, 2],
        "metrics": ["acc"],
        "goal": "min loss",
    }
    shell.write("sweep.json", json.dumps(sweep))
    shell.run("stoker", "run", "sweep.json")


def text_of(shell, pdf):
    return shell.run("pdftotext", "-layout", pdf, "-").stdout


@pytest.mark.parametrize(
    ("flags", "packages"),
    [
        ("--rows method --columns data_set --mean --percent --settings", r"\usepackage{booktabs}"),
        ("--by method --against base", ""),
    ],
)
def test_a_table_compiles(shell, study, flags, packages):
    table = shell.run("stoker", "results", *flags.split(), "--format=latex").stdout
    shell.write("table.tex", table)
    shell.write("paper.tex", DOCUMENT % packages)
    shell.run("pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex")
    text = text_of(shell, "paper.pdf")
    first = "base" if "--against" in flags else r"\input{a b} 5% #"
    assert all(part in text for part in [first, "</text><script>&amp;", "[λ]--"])
    assert "0.01" in text and "±" in text


def test_a_figure_is_one_column_wide_and_needs_no_font(shell, study):
    for ending in ["pdf", "svg", "png"]:
        shell.run("stoker", "plot", "--x=lr", "--facet=data_set", "-o", f"figure.{ending}")
    text = text_of(shell, "figure.pdf")
    assert all(name in text for name in NAMES[:2]) and "a_1" in text
    assert "Page size:       234 x" in shell.run("pdfinfo", "figure.pdf").stdout
    (font,) = shell.run("pdffonts", "figure.pdf").stdout.splitlines()[2:]
    assert "TrueType" in font and font.split()[-5] == "yes"
    tags = {own.tag.rpartition("}")[2] for own in ElementTree.parse("figure.svg").iter()}
    assert "path" in tags and tags <= {"svg", "g", "defs", "clipPath", "path"}
    with Image.open("figure.png") as picture:
        assert picture.width / picture.info["dpi"][0] == pytest.approx(3.25, abs=0.01)
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}
    assert (0x00, 0x9E, 0x73) in colours
    assert "\x1b" not in shell.run("stoker", "plot").stdout

    before = Path("figure.pdf").read_bytes()
    refused = shell.run("stoker", "plot", "--label=b=\U0010fffd", "-o", "figure.pdf", code=2)
    assert "no font" in refused.stderr and Path("figure.pdf").read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*hint")
def test_pandas_gets_the_same_table(shell, study):
    table = pd.DataFrame(stoker.results(rows="method", columns="data_set", only="loss", mean=True))
    assert table.method[1] == NAMES[1]
    assert table.b_mean.tolist() == table.mean_mean.tolist() == [pytest.approx(0.0118)] * 3
    assert (table.a_1_chosen_lr[0], table.a_1_mark[0], table.a_1_n[0]) == (0.01, "best", 2)
