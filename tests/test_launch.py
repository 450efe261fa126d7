"""A trainer that has `stoker.launch` in place of its config loop."""

import json
import sys
from pathlib import Path

import pytest
from stoker._command import flags

TRAINER = """
    import argparse, json, os, pathlib, stoker

    def train(args):
        with open("seen", "a") as seen:
            seen.write(json.dumps(vars(args)) + "\\n")
        assert args.label != "crash"
        folder = pathlib.Path("out", args.label, str(args.seed))
        if args.local_rank <= 0:
            (folder / "final_model").mkdir(parents=True)
            (folder / "args.json").write_text(json.dumps(vars(args)))

    def evaluate(args):
        assert (args.dataset_path, args.lowercase) == ("test.json", True)
        luck = {"488": -0.1, "704": 0.1}[pathlib.Path(args.model_path).parent.name]
        stoker.log(f1=args.lr + args.cls_threshold + luck)

    outer = argparse.ArgumentParser(add_help=False)
    outer.add_argument("mode")
    mode = outer.parse_known_args()[0].mode
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", required=mode == "eval")
    parser.add_argument("--label", default="plain")
    parser.add_argument("--lowercase", action="store_true")
    for name in "seed local_rank world_size device_id".split():
        parser.add_argument(f"--{name}", type=int, default=-1)
    if mode == "train":
        parser.add_argument("--lr", type=float, required=True)
        parser.add_argument("--train_path")
    else:
        parser.add_argument("--cls_threshold", type=float)
        for name in "model_path tokenizer_path dataset_path log_path".split():
            parser.add_argument(f"--{name}", required=True)
    stoker.launch(train if mode == "train" else evaluate, parser, jobs=2)
"""

TRAIN = """
    [2]
    label = toy_train
    train_path = train.json
    lr = 0.5
    lowercase = true
    seed = -1

    label = wide
    lr = 0.25
    lowercase = false
    world_size = 2
"""


@pytest.fixture(autouse=True)
def trainer(shell, clean):
    shell.write("trainer.py", TRAINER)


def seen(*keys):
    calls = map(json.loads, Path("seen").read_text().splitlines())
    return sorted(tuple(call[key] for key in keys) for call in calls)


@pytest.mark.parametrize("is_direct", [True, False])
def test_blocks_ranks_and_batch_evaluation(shell, is_direct):
    def run(mode, text, *flags):
        shell.write("x.conf", text)
        script = [sys.executable, "trainer.py", mode, *flags]
        shell.run(
            *(
                [*script, "--config", "x.conf"]
                if is_direct
                else ["stoker", "run", "x.conf", "--", *script]
            )
        )

    for _ in range(2):
        run("train", TRAIN, "--lr", "9", "--lowercase")
    assert seen("label", "lr", "lowercase", "seed", "local_rank", "world_size", "device_id") == [
        ("toy_train", 0.5, True, 488, -1, -1, 0),
        ("toy_train", 0.5, True, 704, -1, -1, 0),
        ("wide", 0.25, False, 488, 0, 2, 0),
        ("wide", 0.25, False, 488, 1, 2, 1),
    ]
    run("eval", "label = batch_eval_flag\nmodel_path = out/toy_train\ncls_threshold = -1")
    rows = shell.json("results", "toy_eval", "--goal", "max f1")
    assert len(rows) == 10
    assert rows[0]["metrics"]["f1"] == pytest.approx({"mean": 1.4, "std": 0.02**0.5, "n": 2})


def test_without_a_file_it_is_one_run_with_the_command_lines_ranks(shell):
    shell.run(
        sys.executable, "trainer.py", "train", "--lr", "1", "--world_size", "2", "--label", "{x}"
    )
    assert seen("label", "seed", "local_rank") == [("{x}", 488, 0), ("{x}", 488, 1)]
    assert [run["experiment"] for run in shell.json("ls")] == ["trainer"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("label = b\nlr = 1\nepochz = 3", "x.conf: b: the parser has no --epochz"),
        ("label = b\nlr = fast", "invalid float value: 'fast'"),
        ("label = b", "required: --lr"),
        ("lr = 1 seed = 2", "a second ` = `"),
    ],
)
def test_a_mistake_in_the_last_block_starts_nothing(shell, block, message):
    shell.write("x.conf", f"lr = 1\n\n{block}")
    stderr = shell.run(sys.executable, "trainer.py", "train", "--config=x.conf", code=1).stderr
    assert "ValueError" in stderr and message in stderr
    assert not Path(".stoker").exists()


def test_a_subcommand_has_its_blocks_checked_and_its_arguments_filled(shell):
    shell.write(
        "modes.py",
        """
        import argparse, json, pathlib, stoker
        parser = argparse.ArgumentParser()
        train = parser.add_subparsers(dest="mode", required=True).add_parser("train")
        train.add_argument("--config", required=True)
        train.add_argument("--lr", type=float, required=True)
        train.add_argument("--seed", type=int, default=-1)
        stoker.launch(lambda args: pathlib.Path("seen").write_text(json.dumps(vars(args))), parser)
    """,
    )
    words = [sys.executable, "modes.py", "train", "--config", "x.conf"]
    shell.write("x.conf", "lr = fast")
    assert "ValueError: x.conf: x: argument --lr" in shell.run(*words, code=1).stderr
    shell.write("x.conf", "lr = 0.5")
    shell.run(*words)
    assert seen("mode", "lr", "seed") == [("train", 0.5, 488)]


def test_a_failed_run_is_an_exception(shell):
    shell.write("x.conf", "lr = 1\nlabel = crash")
    assert (
        "LaunchError"
        in shell.run(sys.executable, "trainer.py", "train", "--config", "x.conf", code=1).stderr
    )


def test_options_arrive_as_the_values_they_were(shell):
    options = {"set": {"x": None, "y": ["a,b", 1]}, "grid": {"betas": ["0.9,0.99"]}}
    (run,) = shell.json("plan", *flags(options), "--", "true")
    assert run["params"] == {"x": None, "y": ["a,b", 1], "betas": "0.9,0.99"}
