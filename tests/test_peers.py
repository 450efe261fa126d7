"""The command's styles and files, read by the real programs that they are for."""

import json
import sys
from pathlib import Path

TEXTS = ["a b,c=d", 'it\'s "x"', "007", "true", "1_000", "", "[1]", "学习", "back\\slash\\", "-x"]


def run(shell, script, sweep):
    shell.write("t.py", script)
    Path("sweep.json").write_text(json.dumps(sweep))
    shell.run("stoker", "run", "sweep.json")
    return json.loads(Path("seen").read_text())


def test_equals_with_hugging_faces_parser(shell):
    script = """
        import dataclasses, json, transformers
        @dataclasses.dataclass
        class Options:
            lr: float
            name: str
            seed: int
            pin: bool = True
            amp: bool = False
        (options,) = transformers.HfArgumentParser(Options).parse_args_into_dataclasses()
        json.dump(dataclasses.asdict(options), open("seen", "w"))
    """
    params = {"lr": -1e-5, "name": "--a b=c", "pin": False, "amp": True}
    sweep = {"command": [sys.executable, "t.py"], "style": "equals", "params": params, "seeds": 1}
    assert run(shell, script, sweep) == {**params, "seed": 488}


def test_hydra(shell):
    shell.write("config.yaml", "opt: {lr: 1, betas: []}\ngone: 1\nflag: true\nnone: 1")
    script = """
        import hydra, json, omegaconf, os
        @hydra.main(config_path=".", config_name="config", version_base=None)
        def main(config):
            assert os.path.isdir(os.environ["STOKER_RUN_DIR"] + "/.hydra")
            json.dump(omegaconf.OmegaConf.to_container(config), open("seen", "w"))
        main()
    """
    kept = {"opt": {"lr": 1e-5, "betas": [0.9, None]}, "flag": False, "none": None}
    added = {
        "texts": TEXTS,
        "new": {"deep": 2},
        **{f"text{n}": text for n, text in enumerate(TEXTS)},
    }
    params = {**kept, "~gone": None, **{f"+{key}": value for key, value in added.items()}}
    sweep = {"command": [sys.executable, "t.py"], "style": "hydra", "params": params, "seeds": 1}
    assert run(shell, script, sweep) == {**kept, **added, "seed": 488}


def test_wandb_config_holds_a_sweeps_parameters(shell, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    script = """
        import json, wandb
        wandb.init(config={"lr": 1.0, "default": 2})
        json.dump(dict(wandb.config), open("seen", "w"))
    """
    values = {"lr": 1e-5, "big": 1e20, "whole": 3, "on": True, "no": "no", "texts": TEXTS}
    parameters = {key: {"values": [value]} for key, value in values.items()}
    parameters["opt"] = {"parameters": {"eps": {"value": 1e-8}}}
    sweep = {"program": "t.py", "method": "grid", "parameters": parameters}
    assert run(shell, script, sweep) == {**values, "opt": {"eps": 1e-8}, "default": 2}
