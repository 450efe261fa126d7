"""The report, in Chromium."""

import json
import sys
from pathlib import Path

import browser
import pytest
from conftest import skip

TRAINER = """
    import json, os
    given = json.load(open(os.environ["STOKER_PARAMS"]))
    with open(os.environ["STOKER_METRICS"], "a") as metrics:
        for step in range(3000):
            spike = 50 * (step == 1234 and given["seed"] == 2)
            loss = given["lr"] * given["width"] + given["seed"] / 10 + spike
            print(json.dumps({"step": step, "loss": loss}), file=metrics)
    if given["lr"] * given["width"] == 10:
        raise SystemExit("it diverged")
"""
SWEEP = f"""
    command: {sys.executable} train.py
    memory: 6G
    grid: {{lr: [1, 0.1, 0.01], width: [10, 2]}}
    seeds: [1, 2]
    goal: min loss
"""
# Each would add an element or run code, were it taken for markup.
MARKUP = "</script><img src=x onerror=document.title='ran'><a href='http://localhost:1/'>&amp;<!--"


@pytest.fixture(scope="module")
def chromium():
    if not browser.find_chromium():
        skip("Chromium is not installed")
    with browser.chromium() as launched:
        yield launched


@pytest.fixture
def report(chromium, shell):
    """Opens the store's report. Nothing may go wrong in it, and no request leave it."""
    page = chromium.new_page(viewport={"width": 1200, "height": 4000})
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    inside = ("file:", "data:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(inside) or complaints.append(sent.url))

    def open_it():
        shell.run("stoker", "report", "-o", "report.html")
        page.goto(Path("report.html").resolve().as_uri())
        page.wait_for_function("[...Plot.all].every(plot => plot.element.querySelector('svg'))")
        return page

    yield open_it
    page.close()
    assert not complaints


def column(page, number):
    return page.locator(f"tbody td:nth-child({number + 1})").all_inner_texts()


def plot(page, kind, part):
    return page.locator(f".plot.{kind}").first.evaluate(f"plot => plot.{part}")


def test_a_sweep(shell, report):
    shell.add_gpus("2x24576")
    shell.write("train.py", TRAINER)
    shell.write("sweep.yaml", SWEEP)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in [["init"], ["add", "train.py"], [*identity, "commit", "--message", "all"]]:
        shell.run("git", *words)
    shell.run("stoker", "run", "sweep.yaml", code=1)
    page = report()

    assert column(page, 1) == ["0.01", "0.01", "0.1", "0.1", "1", "1"]
    assert column(page, 3)[0] == "0.170 ± 0.071"
    page.get_by_role("button", name="width").click()
    assert column(page, 2) == ["2", "2", "2", "10", "10", "10"]
    page.get_by_role("button", name="loss").dblclick()
    assert [cell.split()[0] for cell in column(page, 3)] == [
        "2.150",
        "1.150",
        "0.350",
        "0.250",
        "0.170",
        "-",
    ]

    assert page.locator(".curve .js-line").count() >= 6 <= page.locator(".curve .js-fill").count()
    assert plot(page, "parameter", "layout.xaxis.type") == "log"
    assert page.locator(".parameter .point").count() == 10
    heat = [[0.17, 0.35, 2.15], [0.25, 1.15, None]]
    assert plot(page, "heat", "data[0].z") == [pytest.approx(line) for line in heat]
    assert page.locator(".heat image").count() >= 1
    bars = plot(page, "timeline", "data.map(trace => [trace.name, trace.x.length])")
    assert bars[:2] == [["succeeded", 10], ["failed", 2]]
    assert "GPU 1idle" in page.locator(".timeline").text_content()

    page.get_by_label("Filter").fill("lr=0.1 width=2")
    assert column(page, 1) == ["0.1"]
    band, line = plot(page, "curve", "data")
    assert len(line["x"]) <= 1000 and line["y"][line["x"].index(1234)] == 25.35
    assert (min(band["y"]), max(band["y"])) == (0.3, 50.4)
    page.get_by_role("checkbox", name="Show the curves").uncheck()
    assert plot(page, "curve", "data") == []
    page.get_by_label("Filter").fill("nothing")
    assert column(page, 1) == []

    text = page.locator("main").inner_text()
    assert shell.run("git", "rev-parse", "HEAD").stdout.strip() in text
    assert "train.py --lr 0.01 --width 2 --seed 1" in text
    assert page.locator("details pre").all_inner_texts() == ["it diverged"] * 2

    assert plot(page, "heat", "layout.paper_bgcolor") == "#ffffff"
    page.get_by_role("button", name="Light / dark").click()
    assert plot(page, "heat", "layout.paper_bgcolor") == "#14181d"


def test_text_stays_text(shell, report):
    sweep = {
        "name": MARKUP,
        "command": ["sh", "-c", 'echo "$2 score $4"; echo score 1; test $4 = 1', "-"],
        "grid": {MARKUP: [MARKUP, "<b>bold</b>"], "n": [1, 2]},
        "metrics": {MARKUP: r"score (\d)"},
    }
    shell.write("sweep.json", json.dumps(sweep))
    shell.run("stoker", "run", "sweep.json", "--keep-going", code=1)
    page = report()
    assert page.title() == "stoker report"
    assert page.locator("main img, main a[href], main a[*|href]").count() == 0
    assert page.locator("h2").first.inner_text() == MARKUP and MARKUP in column(page, 1)
    assert "<b>bold</b>" in page.locator(".parameter").first.text_content()
    assert page.locator("details pre").first.inner_text().startswith(MARKUP)


def test_a_run_that_has_not_succeeded_has_its_curve(shell, report):
    command = ["sh", "-c", "echo loss 2; echo loss 3; false"]
    shell.run("stoker", "run", r"--metric=loss=loss (\d)", "--", *command, code=1)
    assert plot(report(), "curve", "data[0].y") == [2, 3]


def test_runs_without_metrics_or_parameters(shell, report):
    assert "no runs" in shell.run("stoker", "report", code=2).stderr
    shell.run("stoker", "run", "--", "true")
    assert report().locator("h2").all_inner_texts()[1:] == ["Timeline"]


def test_a_thousand_runs_fit_in_a_mail(shell, report):
    lines = "seq 300 | awk '{ print \"loss\", sin($1 * $1 + {a}) * 1e-3 }'"
    sweep = {"command": lines, "shell": True, "style": "none", "metrics": {"loss": r"loss (\S+)"}}
    sweep |= {"random": {key: {"log_uniform": [1e-3, 1]} for key in "ab"}, "count": 1000}
    shell.write("sweep.json", json.dumps(sweep))
    shell.run("stoker", "run", "sweep.json")
    page = report()
    assert Path("report.html").stat().st_size < 10e6
    assert "1000 of 1000 rows" in page.locator(".tools").first.inner_text()
    assert len(plot(page, "heat", "data[0].z")) == 16


def test_a_search_shows_its_best_value_over_time_and_what_matters(shell, report):
    space = ["--search=x=uniform:1,2", f"--search={MARKUP.replace('=', '')}=uniform:0,1"]
    flags = ["--count=16", "--goal=min loss", "--style=none", "-j1"]
    shell.run("stoker", "run", *space, *flags, "--", "echo", "loss", "{x}")
    page = report()

    best = plot(page, "best", "data[0].y")
    assert best == sorted(best, reverse=True)
    assert (best[0], best[-1]) == (1.5, shell.json("best")[0]["params"]["x"])
    assert plot(page, "importance", "layout.yaxis.ticktext")[-1] == "x"
    assert plot(page, "importance", "data[0].x")[-1] > 0.8
    assert "at the lower edge of its range" in page.inner_text("main")
    assert page.locator("main img").count() == 0


def test_each_data_set_has_its_plots_and_each_method_its_colour(shell, report):
    score = "int(lr) + len(method) + 100 * len(data)"
    shell.write(
        "t.py", f"import sys\n_, method, data, lr = sys.argv\nprint('acc 0\\nacc', {score})"
    )
    command = "python3 -S t.py {method} {dataset} {lr}"
    sweep = {"command": command, "style": "none", "goal": "max acc"}
    sweep["grid"] = {"method": ["a", "bb"], "dataset": ["hard", "easier"], "lr": [1, 2, 3, 4, 5]}
    shell.write("sweep.json", json.dumps(sweep))
    shell.run("stoker", "run", "sweep.json")
    page = report()
    cells = page.locator("table.main td").all_inner_texts()
    assert cells == ["a", "406.0", "606.0", "bb", "407.0", "607.0"]
    legends = page.locator("div.legend").all_text_contents()
    assert legends == ["method=a lr=5method=bb lr=5"] * 2
    against_lr = page.locator(".plot.parameter").nth(1).evaluate("plot => plot.data")
    lines = {trace["line"]["color"]: trace["y"] for trace in against_lr if "line" in trace}
    assert list(lines.values()) == [[402, 403, 404, 405, 406], [403, 404, 405, 406, 407]]
