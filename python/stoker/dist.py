"""Ranks: which one this process is, joining them, and seeding them."""

from __future__ import annotations

import contextlib
import os
import random
import socket
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from ._frameworks import require

__all__ = ["Context", "context", "init", "seed_everything"]

_DEFAULT_SEED = 99
# Rank, size, local rank, local size. Launchers nest, so the innermost comes first.
_LAUNCHERS = [
    ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_RANK_IN_NODE", "PADDLE_LOCAL_SIZE"),
    tuple(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")),
    ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
]
# Slurm numbers its batch, interactive and extern steps from the top of 32 bits.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


@dataclass(frozen=True)
class Context:
    rank: int = 0
    local_rank: int = 0
    world_size: int = 1
    local_world_size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> str:
        """`"cuda:N"` or `"cpu"`. Finding out does not start CUDA."""
        from . import _native

        is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        count = 0 if is_hidden else sum(gpu["visible"] for gpu in _native.gpus())
        # A launcher that shows each rank only its own GPU makes that GPU number 0.
        return f"cuda:{self.local_rank if count > 1 else 0}" if count else "cpu"


def _number(name: str, default: int) -> int:
    # Slurm writes two tasks on each of three nodes as `2(x3)`.
    text = os.environ.get(name, "").partition("(")[0].partition(",")[0].strip()
    try:
        return int(text) if text else default
    except ValueError:
        raise ValueError(f"{name}={text!r} is not a whole number") from None


def context() -> Context:
    """This process's rank, from the variables of torchrun, Paddle, Open MPI or Slurm.

    >>> stoker.dist.context()
    Context(rank=0, local_rank=0, world_size=1, local_world_size=1)
    """
    for rank_name, size_name, local_name, local_size_name in _LAUNCHERS:
        rank = _number(rank_name, -1)
        size = _number(size_name, 0)
        if rank < 0 or size < 1 or (rank_name == "SLURM_PROCID" and not _is_srun_task()):
            continue
        if rank >= size:
            raise ValueError(f"{rank_name}={rank} is not below {size_name}={size}")
        local_rank = _number(local_name, _number("PADDLE_LOCAL_RANK", rank))
        return Context(rank, local_rank, size, _number(local_size_name, size))
    return Context()


def _is_srun_task() -> bool:
    """An sbatch script has these variables too, and so has a run whose launcher is a task."""
    step = _number("SLURM_STEP_ID", _number("SLURM_STEPID", -1))
    return 0 <= step < _FIRST_SPECIAL_STEP and "STOKER_RUN_ID" not in os.environ


def init(framework: str = "torch", backend: str | None = None) -> Context:
    """Selects this rank's device and joins the group: NCCL on GPUs, gloo on the CPU.

    Harmless in one process, or twice. For `"paddle"` it also seeds a distributed run.

    >>> stoker.dist.init().is_main
    True
    """
    if framework not in ("torch", "paddle"):
        raise ValueError(f"framework must be 'torch' or 'paddle', not {framework!r}")
    own = context()
    if own.world_size > 1:
        _agree_on_address(own)
    (_init_torch if framework == "torch" else _init_paddle)(own, backend)
    return own


def _agree_on_address(own: Context) -> None:
    """Slurm and Open MPI name no meeting place, so every rank derives the same one."""
    if not {"PADDLE_MASTER", "PADDLE_TRAINER_ENDPOINTS"} & set(os.environ):
        job = _number("SLURM_JOB_ID", 0) * 16 + _number("SLURM_STEP_ID", 0)
        os.environ.setdefault("MASTER_PORT", str(29500 + job % 3000))
        if "MASTER_ADDR" not in os.environ:
            os.environ["MASTER_ADDR"] = _first_host(own)
    if (
        os.environ.get("MASTER_ADDR") in ("127.0.0.1", "localhost")
        and own.local_world_size == own.world_size
    ):
        # gloo would use the address of the host's name, which need not be reachable.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")


def _first_host(own: Context) -> str:
    if own.local_world_size == own.world_size:
        return "127.0.0.1"
    nodes = os.environ.get("SLURM_STEP_NODELIST") or os.environ.get("SLURM_JOB_NODELIST")
    if not nodes:
        raise RuntimeError("the ranks are on several hosts: set MASTER_ADDR to the first of them")
    return subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()[0]


def _init_torch(own: Context, backend: str | None) -> None:
    torch = require("torch", "dist.init")
    is_on_gpu = own.device != "cpu" and torch.cuda.is_available()
    if is_on_gpu:
        torch.cuda.set_device(own.device)
    # A launcher's single rank gets a group too, so that DDP works unchanged.
    has_group = own.world_size > 1 or {"RANK", "MASTER_ADDR", "MASTER_PORT"} <= set(os.environ)
    if has_group and not torch.distributed.is_initialized():
        backend = backend or ("nccl" if is_on_gpu else "gloo")
        store = _serve_on_loopback(torch) if _hosts_a_local_meeting(own) else None
        torch.distributed.init_process_group(backend, rank=own.rank, world_size=own.world_size)
        del store


def _hosts_a_local_meeting(own: Context) -> bool:
    return (
        own.is_main
        and os.environ.get("MASTER_ADDR") == "127.0.0.1"
        and own.local_world_size == own.world_size
        # Ranks started by hand state no local size, and some may be on other hosts.
        and any(local_size in os.environ for *_, local_size in _LAUNCHERS)
        and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    )


def _serve_on_loopback(torch: Any) -> object:
    """torch's store asks for no password and listens on every interface, whatever its address.

    The group shares a server that the process already has on its port, so this starts one first.
    """
    address = (os.environ["MASTER_ADDR"], _number("MASTER_PORT", 0))
    # Not every torch takes a socket, and a port that is taken is torch's to report.
    with (
        contextlib.suppress(OSError, TypeError, RuntimeError),
        socket.create_server(address) as own,
    ):
        store = torch.distributed.TCPStore(
            *address, is_master=True, multi_tenant=True, master_listen_fd=own.fileno()
        )
        own.detach()
        return store
    return None


def _init_paddle(own: Context, backend: str | None) -> None:
    # Paddle reads its flags when it is imported.
    os.environ.setdefault("FLAGS_allocator_strategy", "auto_growth")
    paddle = require("paddle", "dist.init")
    is_on_gpu = own.device != "cpu" and paddle.is_compiled_with_cuda()
    if is_on_gpu:
        paddle.set_device(own.device.replace("cuda", "gpu"))
    if own.world_size == 1 or paddle.distributed.is_initialized():
        return
    if "PADDLE_TRAINERS_NUM" not in os.environ:
        raise RuntimeError("start Paddle's ranks with `stoker run` or paddle.distributed.launch")
    os.environ["PADDLE_DISTRI_BACKEND"] = backend or ("nccl" if is_on_gpu else "gloo")
    seed_everything()
    paddle.distributed.init_parallel_env()


def seed_everything(seed: int | None = None) -> int:
    """Seeds `random`, numpy and the imported frameworks with seed + rank, and returns that.

    The default seed is the run's, or else 99.

    >>> stoker.dist.seed_everything()
    99
    """
    import numpy

    own = (_number("STOKER_SEED", _DEFAULT_SEED) if seed is None else int(seed)) + context().rank
    random.seed(own)
    numpy.random.seed(own % 2**32)
    for framework, function in [("torch", "manual_seed"), ("paddle", "seed")]:
        if sys.modules.get(framework) is not None:
            getattr(sys.modules[framework], function)(own)
    return own
