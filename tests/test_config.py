import argparse
import math
import socket
import warnings
from pathlib import Path

import pytest
from stoker import config


def test_values_have_the_types_that_people_mean():
    text = (
        "a: 1e-4\nb: 55e-5\nc: '0011'\nd: 50_000\ne: -.inf\nf: 0x1f\ng: ~\nh: [1.0, True, no]\n"
        "i: {1: x}\nj: 2024_01_05\nk: 123456789012345678901234567890\nl: '{lr}'\nm: 学习"
    )
    expected = {
        "a": 1e-4,
        "b": 55e-5,
        "c": "0011",
        "d": 50000,
        "e": -math.inf,
        "f": 31,
        "g": None,
        "h": [1.0, True, "no"],
        "i": {1: "x"},
        "j": "2024_01_05",
        "k": 123456789012345678901234567890,
        "l": "{lr}",
        "m": "学习",
    }
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("r.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert repr(config.load("r.yml")) == repr(expected)


def test_empty_missing_and_dangerous_files(shell):
    shell.write("empty.yml", "# nothing")
    shell.write("tag.yml", "a: 1\nb: !!python/object/apply:os.getcwd []")
    assert config.load("empty.yml") == {}
    with pytest.raises(FileNotFoundError):
        config.load("absent.yml")
    with pytest.raises(ValueError, match=r"tag\.yml:2:"):
        config.load("tag.yml")


def test_the_hosts_settings_win_key_by_key(shell):
    assert config.site() == {}
    shell.write(".config.yml", "paths: {data: a, out: b}")
    shell.write(f".config_{socket.gethostname()}.yml", "paths: {data: c}")
    assert config.site() == {"paths": {"data": "c", "out": "b"}}


def parse(recipe, *words):
    Path("r.yml").write_text(recipe)
    parser = argparse.ArgumentParser()
    parser.add_argument("--recipe-pth", default="r.yml")
    parser.add_argument("--lr", type=float, required=True)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--opt", choices=["sgd", "adam"], default="sgd")
    parser.add_argument("--mean", type=float, nargs=2)
    parser.add_argument("--tag", action="append")
    parser.add_argument("--out", type=Path, default="out")
    parser.add_argument("--amp", action="store_true")
    parser.add_argument("--no-pin", action="store_false", dest="pin")
    parser.add_argument("--local_rank", type=int, default=0)
    return config.parse_args(parser, words)


def test_the_command_line_is_over_the_recipe_over_the_defaults():
    recipe = "lr: 1\nbatch-size: 1e3\nopt: adam\nmean: [1, 2]\ntag: [a]\n"
    recipe += "amp: yes\nno_pin: true\nextra-key: {x: 1}"
    args = parse(recipe)
    assert (
        repr((args.lr, args.batch_size, args.mean, args.amp, args.pin))
        == "(1.0, 1000, [1.0, 2.0], True, False)"
    )
    assert (args.out, args.extra_key, args.tag) == (Path("out"), {"x": 1}, ["a"])
    args = parse(recipe, "--batch-size", "1", "--tag", "b", "--opt=sgd")
    assert (args.batch_size, args.tag, args.opt) == (1, ["b"], "sgd")


def test_launchers_flags_are_accepted_in_both_spellings():
    args = parse(
        "lr: 1\nlocal_rank: 0", "--local-rank=3", "--deepspeed", "--deepspeed_config", "ds.json"
    )
    assert (args.local_rank, args.deepspeed, args.deepspeed_config) == (3, True, "ds.json")


@pytest.mark.parametrize(
    "line", ["opt: adamw", "batch_size: 1.5", "mean: [1]", "amp: maybe", "batch_size: [1]"]
)
def test_a_bad_value_names_its_file_and_key(line):
    with pytest.raises(ValueError, match=f"r.yml: {line.split(':')[0]}: "):
        parse(f"lr: 1\n{line}")


def test_only_a_key_close_to_a_flag_is_warned_of():
    with pytest.warns(UserWarning, match="did you mean 'batch_size'"):
        parse("lr: 1\nbatchsize: 2")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert parse("lr: 1\nmixup: 0.8\nbatch_size: 2\nbatch_sizes: 3").mixup == 0.8


def test_what_neither_gives_is_still_required(capsys):
    with pytest.raises(SystemExit):
        parse("opt: adam")
    assert "required: --lr" in capsys.readouterr().err


def test_subcommands_positionals_groups_and_text():
    Path("r.yml").write_text("lr: 0.5\nfolds: 3\nfp16: true\nversion: 1.10")

    def parse_train(*words):
        parser = argparse.ArgumentParser()
        train = parser.add_subparsers(dest="mode").add_parser("train")
        train.add_argument("folds", nargs="?", type=int, default=1)
        train.add_argument("--lr", type=float, default=0.1)
        train.add_argument("--version", type=str)
        precision = train.add_mutually_exclusive_group()
        precision.add_argument("--fp16", action="store_true")
        precision.add_argument("--bf16", action="store_true")
        args = config.parse_args(parser, words)
        return args.lr, args.folds, args.fp16, args.version

    assert parse_train("train") == (0.1, 1, False, None)
    assert parse_train("--recipe", "r.yml", "train") == (0.5, 3, True, "1.10")
    assert parse_train("train", "2", "--bf16", "--recipe", "r.yml") == (0.5, 2, False, "1.10")
