# SPDX-License-Identifier: GPL-3.0-or-later
"""epyc-launch: gives one rank of a job its cores and memory node, and its GPU and NIC. It is installed as it stands."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn, TypedDict

# torchrun may run inside srun or mpirun, and mpirun inside srun.
_RANKS = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)
# HIP applies the first of these that is set to what ROCR_VISIBLE_DEVICES has left.
_OF_HIP = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_SET_MEMPOLICY, _PREFERRED, _MAX_NODES = 238, 1, 1024


class Place(TypedDict):
    # The threads of each core.
    cores: list[list[int]]
    node: int | None


class Gpu(Place):
    address: str
    file: str | None
    # The RDMA ports of its NICs.
    ports: list[str]


class Table(TypedDict):
    # The kernel's list of each node's CPUs when this was planned.
    layout: dict[str, str]
    # The variable that the GPUs' runtime goes by.
    selector: str
    # In that runtime's order. One that is a guest's has no cores.
    gpu: list[Gpu]
    l3: list[Place]
    node: list[Place]


def main(table_text: str) -> None:
    table: Table = json.loads(table_text)
    parser = argparse.ArgumentParser(prog="epyc-launch", description="Runs one rank of a job in its place.")
    parser.add_argument("--per", choices=("gpu", "l3", "node"), default="gpu", help="what each rank gets (gpu)")
    parser.add_argument("--rank", help="its number on this host, where no launcher tells it")
    parser.add_argument("--verbose", action="store_true", help="say what it gets")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    command = options.command[options.command[:1] == ["--"] :]
    # Python adds to its own environment.
    entries = (os.fsdecode(entry).partition("=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    env = {name: value for name, _, value in entries if name}
    rank = options.rank or next((env[name] for name in _RANKS if env.get(name)), "0")
    if not command or not re.fullmatch("[0-9]{1,9}", rank):
        parser.error(f"the rank {rank!r} is no number" if command else "a command is needed")
    said = place_rank(table, options.per, int(rank), env)
    if options.verbose:
        _say(f"rank {rank} on {os.uname().nodename}: {said}")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        _fail(f"{command[0]}: {error.strerror}", 127)


def place_rank(table: Table, per: str, rank: int, env: dict[str, str]) -> str:
    """Binds this process, adds to `env`, and tells what it did."""
    gpus = _take_gpus(table, rank, env) if per == "gpu" else []
    gpu = gpus[rank % len(gpus)] if gpus else None
    said = f"GPU {gpu['address']}, NIC {env.get('UCX_NET_DEVICES', 'any')}, " if gpu else ""
    if any(_read(f"/sys/devices/system/node/node{node}/cpulist") != cpus for node, cpus in table["layout"].items()):
        _say("the CPU layout changed since tuning, so this rank is not bound; run ccx.epyc.site again")
        return f"{said}any CPU"
    allowed = _allowed(env)
    places = (
        _share(table, gpu, gpus, allowed) if gpu else _within(table["l3"] if per == "l3" else table["node"], allowed)
    )
    if not places:
        _say(f"rank {rank} may use none of its CPUs, so it is not bound; see the job's cores, or use epyc-run")
        return f"{said}any CPU"
    place = places[rank % len(places)]
    cpus = sorted(cpu for core in place["cores"] for cpu in core)
    os.sched_setaffinity(0, cpus)
    if place["node"] is not None:
        _prefer(place["node"])
    env.setdefault("OMP_NUM_THREADS", str(len(place["cores"])))
    if not gpu:
        env["OMP_PLACES"] = ",".join("{" + ",".join(map(str, core)) + "}" for core in place["cores"])
        env.setdefault("OMP_PROC_BIND", "spread")
    return f"{said}CPUs {','.join(map(str, cpus))}, memory of node {place['node']}"


def _share(table: Table, gpu: Gpu, gpus: list[Gpu], allowed: set[int]) -> list[Place]:
    """Slurm allots cores by socket, so a job with part of a node may lack its GPUs' shares. Then it has its own."""
    beside = [one for one in gpus if one["node"] == gpu["node"]]
    if all(allowed.issuperset(core) for one in beside for core in one["cores"]):
        return _within([gpu], allowed)
    node = [one for one in table["node"] if one["node"] == gpu["node"]]
    # A task that was shown only its own GPU knows nothing of the others, but Slurm has bound it beside that.
    bound = _within(node, allowed & os.sched_getaffinity(0)) if not gpus[1:] else []
    for place in bound or _within(node, allowed):
        cores, index = place["cores"], beside.index(gpu)
        first, last = (len(cores) * end // len(beside) for end in (index, index + 1))
        return [{**place, "cores": cores[first : max(last, first + 1)]}]
    return []


def _job_gpus(table: Table, usable: list[Gpu], env: dict[str, str]) -> list[Gpu]:
    """Those that the runtime would show this process, in its order."""
    selector = table["selector"]
    names = [selector] if selector in env else []
    if selector == "ROCR_VISIBLE_DEVICES":
        # Unless gres.conf names the vendor, Slurm sets them all alike.
        names += [name for name in _OF_HIP if env.get(name, env.get(selector)) != env.get(selector)][:1]
    if not names and "SLURM_JOB_ID" in env and not (env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS")):
        _fail("this job has no GPU; ask for one with --gpus-per-node")
    gpus = usable
    for name in names:
        numbers = [word.strip() for word in env[name].split(",")]
        if not set(numbers) <= set(map(str, range(len(gpus)))):
            _fail(f"{name} is {env[name]!r}, where numbers below {len(gpus)} are needed")
        gpus = [gpus[int(number)] for number in numbers]
    return [gpu for gpu in gpus if gpu["cores"]] or _fail("no GPU is left for jobs; use --per l3 or --per node")


def _is_usable(gpu: Gpu) -> bool:
    """A runtime numbers the GPUs that its driver has and that the job's cgroup lets it open."""
    folder = f"/sys/bus/pci/devices/{gpu['address']}"
    is_there = bool(_read(f"{folder}/class")) and not re.search("DRIVER=(vfio-pci|pci-stub)", _read(f"{folder}/uevent"))
    return is_there and (not gpu["file"] or os.access(gpu["file"], os.R_OK))


def _take_gpus(table: Table, rank: int, env: dict[str, str]) -> list[Gpu]:
    """Gives the job's GPUs, and tells `env` of this rank's."""
    usable = list(filter(_is_usable, table["gpu"]))
    gpus = _job_gpus(table, usable, env)
    gpu = gpus[rank % len(gpus)]
    env["CUDA_DEVICE_ORDER"], env["EPYC_GPU"] = "PCI_BUS_ID", gpu["address"]
    for name in _OF_HIP:
        env.pop(name, None)
    # Under torchrun a program picks the GPU of its LOCAL_RANK itself, so it must see them all.
    env[table["selector"]] = ",".join(str(usable.index(one)) for one in (gpus if "LOCAL_RANK" in env else [gpu]))
    if ports := ",".join(filter(_is_up, gpu["ports"])):
        env.setdefault("UCX_NET_DEVICES", ports)
        # Without the `=`, mlx5_1 would match mlx5_10 too.
        env.setdefault("NCCL_IB_HCA", f"={ports}")
    return gpus


def _is_up(port: str) -> bool:
    return "DOWN" not in _read(f"/sys/class/infiniband/{port.replace(':', '/ports/')}/state")


def _allowed(env: dict[str, str]) -> set[int]:
    """The job's CPUs, whichever of them a launcher has bound this rank to."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, range(max(os.sysconf("SC_NPROCESSORS_CONF"), *before) + 1))
    in_cgroup = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before)
    # Without a cgroup, only these masks keep a job off another's CPUs.
    masks = [int(mask, 16) for mask in re.findall(r"0x([0-9A-Fa-f]+)", env.get("SLURM_CPU_BIND_LIST", ""))]
    return {cpu for cpu in in_cgroup if not masks or any(mask >> cpu & 1 for mask in masks)}


def _within(places: list[Place], allowed: set[int]) -> list[Place]:
    cut = (([[cpu for cpu in core if cpu in allowed] for core in place["cores"]], place["node"]) for place in places)
    return [{"cores": list(filter(None, cores)), "node": node} for cores, node in cut if any(cores)]


def _prefer(node: int) -> None:
    """Unlike a binding, this spills over when the node is full. A container may forbid it; memory is local then too."""
    mask = (1 << node).to_bytes(_MAX_NODES // 8, "little")
    ctypes.CDLL(None).syscall(*map(ctypes.c_long, (_SET_MEMPOLICY, _PREFERRED)), mask, ctypes.c_long(_MAX_NODES))


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(encoding="ascii").strip()
    return ""


def _say(text: str) -> None:
    sys.stderr.write(f"epyc-launch: {text}\n")


def _fail(text: str, status: int = 1) -> NoReturn:
    _say(text)
    raise SystemExit(status)
