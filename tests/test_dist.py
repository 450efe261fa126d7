"""Ranks, with real torch and real Paddle."""

import json
import random
import sys
from pathlib import Path

import numpy
import pytest
import stoker
import torch
from conftest import CLUSTER
from stoker.dist import Context

TRAIN = """
    import os, stoker, torch
    if os.environ.get("ONE_A_NODE"):
        os.environ["LOCAL_RANK"] = "0"
    context = stoker.dist.init()
    assert stoker.dist.init() == context and torch.distributed.get_rank() == int(os.environ["RANK"])
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    assert stoker.params.freeze(model, keep=["weight", "bias"]).trainable == 4
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        loss = (model(torch.full((1, 3), context.rank + 1.0)) - 1).square().mean()
        loss.backward()
        optimizer.step()
        stoker.log(step, loss=loss, rank=context.rank)
    stoker.checkpoint.save(model.state_dict(), f"{context.rank}.pt", min_free=1, all_ranks=True)
    torch.distributed.destroy_process_group()
"""


def trained_alone():
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (model(torch.tensor([[1.0] * 3, [2.0] * 3])) - 1).square().mean().backward()
        optimizer.step()
    return model.state_dict()


@pytest.mark.parametrize("how", ["stoker", "torchrun", "stoker, with every local rank 0"])
def test_two_ranks_end_with_the_weights_of_one_process_on_both_batches(shell, how, monkeypatch):
    shell.write("t.py", TRAIN)
    monkeypatch.setenv("ONE_A_NODE", "1" if "local" in how else "")
    if how == "torchrun":
        shell.on_loopback(
            "torchrun",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            "--master-port=29517",
            "t.py",
        )
    else:
        shell.on_loopback("stoker", "run", "--ranks", "2", "--", sys.executable, "t.py")
        assert shell.json("show")[0]["series"]["rank"] == [[0, 0], [1, 0], [2, 0]]
    first, second = (stoker.checkpoint.strip_prefix(torch.load(f"{rank}.pt")) for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, trained_alone())


def test_a_failure_under_torchrun_is_put_down_to_the_ranks_exception(shell):
    shell.write("t.py", "import stoker\nstoker.dist.init()\nraise OSError('no model\\nadvice')")
    torchrun = ["torchrun", "--master-addr=127.0.0.1", "--master-port={port}", "t.py"]
    shell.on_loopback("stoker", "run", "--", *torchrun, code=1)
    assert shell.json("ls")[0]["reason"] == "exited with 1: OSError: no model"


def test_ranks_on_one_host_listen_on_loopback_alone(shell):
    shell.write(
        "t.py",
        """
        import os, pathlib, stoker, torch
        if stoker.dist.init().is_main:
            tables = [pathlib.Path("/proc/net", name) for name in ("tcp", "tcp6")]
            rows = [row.split() for own in tables if own.exists() for row in own.open()]
            listening = [row[1] for row in rows if row[3] == "0A"]
            assert f"0100007F:{int(os.environ['MASTER_PORT']):04X}" in listening, listening
            assert all(address.startswith("0100007F:") for address in listening), listening
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """,
    )
    shell.on_loopback("stoker", "run", "--ranks", "2", "--", sys.executable, "t.py")
    assert [run["state"] for run in shell.json("ls")] == ["succeeded"]


def test_two_paddle_ranks_all_reduce(shell):
    shell.write(
        "t.py",
        """
        import os, pathlib, random, stoker
        context = stoker.dist.init("paddle")
        assert random.random() == random.Random(5 + context.rank).random()
        assert stoker.dist.init("paddle") == context
        assert os.environ["FLAGS_allocator_strategy"] == "auto_growth"
        import paddle
        total = paddle.to_tensor([context.rank + 1.0])
        paddle.distributed.all_reduce(total)
        pathlib.Path(f"{context.rank}.txt").write_text(str(total.item()))
        paddle.distributed.barrier()
    """,
    )
    shell.on_loopback(
        "stoker", "run", "--ranks", "2", "--seeds", "[5]", "--", sys.executable, "t.py"
    )
    assert [Path(f"{rank}.txt").read_text() for rank in range(2)] == ["3.0", "3.0"]


SRUN = "SLURM_PROCID=5 SLURM_NTASKS=8 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2)"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", Context(3, 1, 4, 2)),
        ("PADDLE_TRAINER_ID=1 PADDLE_TRAINERS_NUM=2", Context(1, 1, 2, 2)),
        (
            "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=0",
            Context(2, 0, 3, 3),
        ),
        (f"{SRUN} SLURM_STEP_ID=0", Context(5, 1, 8, 4)),
        (f"{SRUN} SLURM_STEP_ID=0 RANK=1 WORLD_SIZE=2", Context(1, 1, 2, 2)),
        (SRUN, Context()),
        (f"{SRUN} SLURM_STEP_ID=4294967290", Context()),
    ],
)
def test_context(variables, expected, monkeypatch):
    for pair in variables.split():
        monkeypatch.setenv(*pair.split("="))
    assert (stoker.dist.context(), stoker.dist.context().device) == (expected, "cpu")


def test_seeds_differ_by_global_rank(monkeypatch):
    for name, value in {
        "RANK": "3",
        "WORLD_SIZE": "4",
        "LOCAL_RANK": "1",
        "STOKER_SEED": "40",
    }.items():
        monkeypatch.setenv(name, value)
    assert (stoker.dist.seed_everything(0), stoker.dist.seed_everything()) == (3, 43)
    assert random.random() == random.Random(43).random()
    assert numpy.random.rand() == numpy.random.RandomState(43).rand()
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(43))


@pytest.mark.parametrize(
    ("variables", "workers"),
    [
        ("", 8),
        ("RANK=0 WORLD_SIZE=16 LOCAL_WORLD_SIZE=8", 3),
        ("STOKER_CPUS=1", 0),
        ("STOKER_CPUS=4 RANK=0 WORLD_SIZE=2 STOKER_RUN_ID=a TORCHELASTIC_RUN_ID=a", 3),
        ("STOKER_CPUS=4 RANK=0 WORLD_SIZE=2 STOKER_RUN_ID=a TORCHELASTIC_RUN_ID=none", 1),
    ],
)
def test_workers_are_a_share_of_32_cpus(variables, workers, monkeypatch):
    monkeypatch.setattr("stoker._native.usable_cpus", lambda: 32)
    for pair in variables.split():
        monkeypatch.setenv(*pair.split("="))
    assert (stoker.env.num_workers(), stoker.env.num_workers("12")) == (workers, 12)


def test_usable_cpus_follow_affinity(shell, monkeypatch):
    monkeypatch.setenv("CPU_NUM", "3")
    shell.python("""
        import os, stoker
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        info = stoker.env.info()
        assert (info.cpus, info.count, stoker.env.num_workers()) == (1, 3, 0)
    """)


def test_log_takes_tensors_and_what_is_not_finite(monkeypatch):
    monkeypatch.setenv("STOKER_METRICS", "m")
    stoker.log(numpy.int64(2), a=torch.tensor(0.5, dtype=torch.bfloat16), b=float("inf"), c=None)
    with pytest.raises(TypeError, match="'a' is not one number"):
        stoker.log(a=torch.ones(2))
    assert json.loads(Path("m").read_text()) == {"step": 2, "a": 0.5, "b": float("inf")}


def test_an_all_reduce_over_two_slurm_nodes(shell, cluster_folder):
    shell.write(
        "train.py",
        """
        import os, stoker, torch
        context = stoker.dist.init(backend="gloo")
        total = torch.tensor(10**context.rank)
        torch.distributed.all_reduce(total)
        print("seen", int(total), context.local_rank, os.environ["MASTER_ADDR"])
        """,
    )
    shell.write("sweep.yaml", f"command: {sys.executable} train.py\nranks: 2\nnodes: 2\ngpus: 0")
    # The store listens on every interface, so the whole cluster gets a network of only loopback.
    script = """
        ip link set lo up && ip addr add 127.0.0.2/8 dev lo
        trap '"$0" down "$1"' EXIT
        eval "$("$0" up "$1")"
        stoker run sweep.yaml --on slurm
    """
    shell.run("unshare", "--net", "bash", "-ec", script, CLUSTER, cluster_folder)
    for rank in "01":
        assert "seen 11 0 node1" in shell.run("stoker", "logs", "--rank", rank).stdout
