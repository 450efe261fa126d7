"""`stoker checkpoint`, on files that torch and safetensors write and read."""

import json
import os
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from stoker.checkpoint import strip_prefix
from torch import nn
from torch.utils.serialization import config

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 7)
        self.norm = nn.BatchNorm1d(7)
        self.head = nn.Linear(7, 50, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("nothing", torch.empty(0, 3))

    def get_extra_state(self):
        return {"note": "module.kept"}

    def set_extra_state(self, state):
        assert state == self.get_extra_state()


def wrapped_state():
    return nn.DataParallel(nn.ModuleDict({"_orig_mod": Net()})).state_dict()


def checkpoint(shell, *words, code=0):
    return shell.run("stoker", "checkpoint", *words, code=code)


def rows(shell, *words, code=0):
    return json.loads(checkpoint(shell, *words, "--json", code=code).stdout)


def length(tensors):
    return pytest.approx(
        torch.cat([own.double().flatten() for own in tensors]).norm().item(), 1e-12
    )


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for key, value in wanted.items():
        assert torch.equal(found[key], value) if torch.is_tensor(value) else found[key] == value


@pytest.mark.parametrize("mmap", [False, True, "calculated"])
def test_a_stripped_file_loads_into_the_plain_model(shell, mmap):
    state = wrapped_state()
    key = list(state)[2]
    # The pickle shares these strings with the keys.
    saved = {"before": key, "runs": [{"model": state}], "after": [key], "module.lr": 0.1}
    torch.save(saved, "in.pt")
    assert (
        f"{len(state)} names changed" in checkpoint(shell, "strip", "in.pt", "-o", "out.pt").stderr
    )

    with config.patch({"load.calculate_storage_offsets": mmap == "calculated"}):
        loaded = torch.load("out.pt", weights_only=True, mmap=bool(mmap))
    model = loaded.pop("runs")[0]["model"]
    assert loaded == {"before": key, "after": [key], "module.lr": 0.1}
    assert_same(model, strip_prefix(state))
    assert model._metadata == strip_prefix(state)._metadata == Net().state_dict()._metadata
    assert model["head.weight"].data_ptr() == model["embed.weight"].data_ptr()
    Net().load_state_dict(model)
    assert zipfile.ZipFile("out.pt").testzip() is None


@pytest.mark.parametrize(
    "option", [{}, {"save.storage_alignment": 4096}, {"save.compute_crc32": False}]
)
def test_the_layout_is_torchs_to_the_byte(shell, option):
    with config.patch(option):
        torch.save(Net().state_dict(), "in.pt")
    checkpoint(shell, "strip", "in.pt", "-o", "out.pt")
    differing = sum(a != b for a, b in zip(Path("in.pt").read_bytes(), Path("out.pt").read_bytes()))
    assert os.path.getsize("in.pt") == os.path.getsize("out.pt")
    # The pickle's checksum, twice, where torch left it out.
    assert differing <= (8 if "save.compute_crc32" in option else 0)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_parameters_prefixes_and_protocols_in_place(shell, protocol):
    state = {f"module.net.layer{n}._orig_mod.w": nn.Parameter(torch.rand(2)) for n in range(3000)}
    state |= {"network.w": torch.rand(1), "module.sparse": torch.eye(2).to_sparse()}
    torch.save(state, "a.pt", pickle_protocol=protocol)
    os.chmod("a.pt", 0o640)
    checkpoint(shell, "strip", "a.pt", "-o", "a.pt", "--prefix", "net")
    loaded = torch.load("a.pt", weights_only=protocol == 2)
    assert list(loaded) == list(strip_prefix(state, "net"))
    assert torch.equal(loaded["layer2999.w"], state["module.net.layer2999._orig_mod.w"])
    assert (os.listdir(), os.stat("a.pt").st_mode & 0o777) == (["a.pt"], 0o640)


@pytest.mark.slow
def test_over_4_gib(shell):
    # NumPy's zeros take no memory until they are written to.
    large = torch.from_numpy(np.zeros(2**32 + 64, np.uint8))
    large[-1] = 7
    state = {"module.first": torch.rand(3), "module.large": large, "module.last": torch.rand(5)}
    try:
        torch.save(state, "in.pt")
        checkpoint(shell, "strip", "in.pt", "-o", "out.pt")
        for calculated in (False, True):
            with config.patch({"load.calculate_storage_offsets": calculated}):
                loaded = torch.load("out.pt", mmap=True)
            assert torch.equal(loaded["last"], state["module.last"])
            assert torch.equal(loaded["large"][-9:], large[-9:])
        assert rows(shell, "diff", "in.pt", "out.pt")[-1]["distance"] == 0
    finally:
        for path in Path().glob("*.pt"):
            path.unlink()


@pytest.mark.parametrize("save", [torch.save, save_file])
def test_a_collision_writes_nothing(shell, save):
    save({"module.w": torch.ones(1), "w": torch.ones(2)}, "in")
    assert "both become `w`" in checkpoint(shell, "strip", "in", "-o", "out", code=2).stderr
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(("save", "load"), [(torch.save, torch.load), (save_file, load_file)])
def test_shards(shell, save, load):
    shards = {f"model-{n}.data": {f"module.w{n}": torch.rand(n + 1, 3)} for n in range(3)}
    places = {name: shard for shard, own in shards.items() for name in own}
    shell.write("in/model.index.json", json.dumps({"metadata": {"size": 72}, "weight_map": places}))
    for name, own in shards.items():
        save(own, f"in/{name}")
    checkpoint(shell, "strip", "in", "-o", "out")
    index = json.loads(Path("out/model.index.json").read_text())
    assert index == {"metadata": {"size": 72}, "weight_map": dict(strip_prefix(places))}
    for name, own in shards.items():
        assert_same(load(f"out/{name}"), strip_prefix(own))
    tensors = [tensor for own in shards.values() for tensor in own.values()]
    assert rows(shell, "norm", "out/model.index.json")[0]["norm"] == length(tensors)

    assert "replace the old" in checkpoint(shell, "strip", "in", "-o", "in/b.json", code=2).stderr
    os.remove("in/model-1.data")
    assert "in/model-1.data" in checkpoint(shell, "ls", "in", code=2).stderr


def test_a_folder_gives_a_folder(shell):
    os.mkdir("in")
    save_file({"module.w": torch.ones(1)}, "in/model.safetensors")
    for source, output in [("in", "out"), ("in/model.safetensors", "v1.0/")]:
        checkpoint(shell, "strip", source, "-o", output)
        assert list(load_file(Path(output, "model.safetensors"))) == ["w"]


def views(base):
    return OrderedDict(
        whole=base,
        column=base[:, 3, 1],
        stepped=base[5:, ::3].permute(2, 0, 1),
        corner=base[7:190, 2:9],
        repeated=base[0, 0].expand(4000, -1),
        scalar=base[1, 2, 3],
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_norm_and_diff_of_strided_tensors(shell, dtype):
    a = views(torch.randn(200, 61, 11).to(dtype))
    b = {name: torch.randn(own.shape) for name, own in a.items()}
    torch.save({**a, "tied": a["whole"].permute(1, 2, 0), "count": torch.tensor(9)}, "a.pt")
    save_file({f"module.{name}": own for name, own in b.items()}, "b.safetensors")
    assert float(checkpoint(shell, "norm", "a.pt").stdout) == length(a.values())

    apart = {name: a[name].double() - b[name] for name in a}
    wanted = {**{name: length([own]) for name, own in apart.items()}, None: length(apart.values())}
    found = rows(shell, "diff", "a.pt", "b.safetensors")
    assert {row["name"]: row["distance"] for row in found} == wanted
    assert found[-1]["norm"] == length(a.values())
    assert rows(shell, "diff", "b.safetensors", "a.pt")[-1]["distance"] == wanted[None]


def test_what_is_left_out_is_said(shell):
    model = {
        "w": torch.ones(4),
        "v": torch.ones(2),
        "small": torch.ones(2, dtype=torch.float8_e5m2),
    }
    torch.save({"model": model, "optimizer": {"state": {0: torch.ones(5)}}}, "a.pt")
    save_file({"w": torch.zeros(4), "v": torch.ones(3)}, "b")
    assert "--under" in checkpoint(shell, "diff", "a.pt", "b", code=2).stderr
    done = checkpoint(shell, "diff", "a.pt", "b", "--under", "model", code=1)
    assert "--under" not in done.stderr
    assert done.stdout.splitlines()[-1].split() == [
        "overall",
        "2.000000e0",
        "2.000000e0",
        "1.000000e0",
    ]
    for told in ["small (float8_e5m2 [2])", "v (float32 [2])", "v (float32 [3])"]:
        assert told in done.stderr
    assert (
        "did you mean `model`" in checkpoint(shell, "ls", "a.pt", "--under", "modl", code=2).stderr
    )


def test_a_whole_pickled_model_is_listed_and_nothing_in_it_runs(shell):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    model = Net()
    model.trap = Trap()
    model.itself = [model]
    torch.save(model, "model.pt")
    listed = {row.pop("name"): row for row in rows(shell, "ls", "model.pt")}
    assert set(listed) == set(model.state_dict()) - {"_extra_state"}
    tied = {"dtype": "float32", "shape": [50, 7], "bytes": 1400, "tied_to": "embed.weight"}
    assert listed["head.weight"] == tied
    assert checkpoint(shell, "ls", "model.pt").stdout.endswith(
        "8 tensors, 379 elements, 1.48 KiB\n"
    )
    assert os.listdir() == ["model.pt"]


def test_other_files_are_named(shell):
    state = {"module.w": torch.ones(300)}
    torch.save(state, "legacy", _use_new_zipfile_serialization=False)
    torch.save(state, "whole")
    save_file(state, "safe")
    whole = Path("whole").read_bytes()
    with (
        zipfile.ZipFile("whole") as old,
        zipfile.ZipFile("packed", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    for content, told in [
        (Path("legacy").read_bytes(), "legacy format"),
        (Path("packed").read_bytes(), "packed again"),
        (pickle.dumps({}), "plain pickle"),
        (whole[:-300], "torch file is damaged or cut short"),
        (whole.replace(b"module.w", b"module.x"), "checksum of `data.pkl`"),
        (Path("safe").read_bytes()[:-1], "safetensors file is damaged or cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b'{"hidden_size": 8}', "not an index of shards"),
        (b"", "this is empty"),
    ]:
        Path("file").write_bytes(content)
        said = checkpoint(shell, "norm", "file", code=2).stderr
        assert "error: file: " in said and told in said, said


@pytest.mark.parametrize("mmap", [False, True, "calculated"])
def test_strip_takes_the_bare_model_out_of_a_training_checkpoint(shell, mmap):
    state = {key: own for key, own in wrapped_state().items() if torch.is_tensor(own)}
    state["module.view"] = torch.arange(24.0).reshape(4, 6).T[1:, 2:]
    state["module.newer"] = torch.rand(5).to(torch.float8_e4m3fn)[1:]
    torch.save({"optimizer": {"m": torch.rand(1 << 18)}, "model": state, "step": 3}, "in.pt")
    checkpoint(shell, "strip", "in.pt", "-o", "out.pt", "--under", "model")

    with config.patch({"load.calculate_storage_offsets": mmap == "calculated"}):
        loaded = torch.load("out.pt", weights_only=True, mmap=bool(mmap))
    assert loaded.pop("newer").float().tolist() == state.pop("module.newer").float().tolist()
    assert_same(loaded, strip_prefix(state))
    assert loaded["head.weight"].data_ptr() == loaded["embed.weight"].data_ptr()
    assert os.path.getsize("out.pt") < 1 << 16
    told = checkpoint(shell, "strip", "in.pt", "-o", "a.safetensors", "--under=model", code=2)
    assert "does not convert" in told.stderr


def test_strip_takes_a_part_out_of_shards(shell):
    shards = {"a.safetensors": ["head.w"], "b.safetensors": ["head.b", "net.x", "net.y"]}
    state = {key: torch.rand(3) for keys in shards.values() for key in keys}
    for name, keys in shards.items():
        save_file({key: state[key] for key in keys}, name, {"format": "pt"})
    places = {key: name for name, keys in shards.items() for key in keys}
    Path("m.index.json").write_text(json.dumps({"weight_map": places}))
    checkpoint(shell, "strip", "m.index.json", "-o", "out/", "--under", "net")
    assert sorted(os.listdir("out")) == ["b.safetensors", "m.index.json"]
    assert_same(load_file("out/b.safetensors"), {"x": state["net.x"], "y": state["net.y"]})
    assert [own["name"] for own in rows(shell, "ls", "out")] == ["x", "y"]


def test_a_runs_id_means_its_last_checkpoint_unless_another_run_wrote_that_too(shell):
    for value in (3, 4):
        torch.save({"w": torch.tensor([float(value)])}, f"{value}.weights")
    script = "cp 3.weights $1/a.pt; touch -d 2001-01-01 $1/a.pt; cat 4.weights > $1/b.pt"
    shell.write("t.sh", f"{script}; cat 3.weights > $1/optimizer.pt")
    shell.write("runs.txt", "sh t.sh $STOKER_RUN_DIR\nsh t.sh . 1\nsh t.sh . 2\ntrue")
    shell.run("stoker", "run", "runs.txt", "-j1", "--shared=*.pt")
    own, overwritten, last, bare = (run["id"] for run in shell.json("ls"))
    for name in (own[:8], last):
        told = checkpoint(shell, "norm", name)
        assert told.stdout == "4\n"
        assert "b.pt, the last of 2" in told.stderr
    assert "written since" in checkpoint(shell, "norm", overwritten, code=2).stderr
    assert "no checkpoint of run" in checkpoint(shell, "norm", bare, code=2).stderr
    assert "saved in a shared folder" in shell.run("stoker", "clean", "--all").stderr


def test_runs_that_save_to_one_shared_place_at_once_are_not_told_apart(shell):
    torch.save({"w": torch.ones(1)}, "weights")
    wait = "touch $1-$2; until [ -e $1-a -a -e $1-b ]; do sleep 0.02; done"
    save = "for epoch in 1 2 3 4 5 6; do cat weights > $epoch.pt; done"
    shell.write("t.sh", f"meet() {{ {wait}; }}; meet began $2; {save}; meet saved $2")
    shell.run("stoker", "run", "--grid=x=a,b", "-j2", "--shared=.", "--", "sh", "t.sh")
    for run in shell.json("ls"):
        assert "written since" in checkpoint(shell, "ls", run["id"], code=2).stderr
