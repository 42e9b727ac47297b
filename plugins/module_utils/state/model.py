# SPDX-License-Identifier: GPL-3.0-or-later
"""The shape of `ansible_facts.epyc.state`: what the planner must know of a host besides its layout."""

from __future__ import annotations

from typing import TypedDict

from ..topology.model import Topology
from ..virt.model import Virt


class System(TypedDict):
    family: str | None  # debian, ubuntu, redhat or suse
    cgroup: int | None  # 2 where the cpuset controller is in the unified hierarchy, else 1
    python: str  # an interpreter that units can name
    cmdline: str  # the running kernel's
    smt_vulnerable: bool  # whether `mitigations=auto,nosmt` turns SMT off on this CPU
    kernel_lacks: list[str]  # of nohz_full, rcu_nocbs and amd_pstate, those that it is known to be built without
    bin_dir: str | None  # a folder on the PATH that is writable and this host's own
    dracut: bool  # whether it is installed, and can take a module of ours
    record_is_remote: bool  # whether /var/lib/epyc is on a network mount


class Power(TypedDict):
    driver: str | None
    governors: list[str]  # on offer
    governor: str | None
    epps: list[str]  # on offer under the present governor; empty without EPP
    boost: bool | None
    idle_states: list[str]


class RunningGuest(TypedDict):
    """A running QEMU process or Xen domain."""

    name: str
    memory_mb: int  # of this kernel's memory, so 0 for a Xen domain
    hugepage_kb: int | None  # None on ordinary memory
    pinned: bool


class Work(TypedDict):
    """What the host runs for its users."""

    # The container runtimes, schedulers, hypervisors and cluster daemons that are installed or running.
    present: list[str]
    guests: list[RunningGuest]
    jobs: int  # running Slurm jobs
    pods: int
    node_pods: int  # those of `pods` that no drain moves: static ones, and DaemonSets'
    containers: int  # running system containers: Proxmox's, LXC's and Incus's
    beneath_slices: list[str]  # running guests and Podman containers in system.slice or user.slice
    pinned_services: dict[str, str]  # the CPUs that an administrator gave services in system.slice
    kubelet_reserved: str | None  # the CPUs that kubelet keeps from pods


class Tuned(TypedDict):
    profile: str | None
    post_loaded: str | None  # empty if unused, None where this version has none
    profile_dirs: list[str]  # where a profile of ours goes


class Neighbours(TypedDict):
    """Other tools that write the values we write."""

    installed: list[str]
    active: list[str]  # running, or started at boot
    tuned: Tuned | None


class Software(TypedDict):
    hostname: str | None  # the short one
    gcc: list[int] | None  # major and minor version
    gcc_marches: list[str]  # the Zen targets that GCC says it has; empty where it cannot be asked
    kubelet: list[int] | None


class Applied(TypedDict):
    memo: object  # never read on a host; the controller's planning/memos.py has its types
    per_layout: bool  # it holds CPU or node numbers
    stale: bool  # planned for another layout


class Trial(TypedDict):
    """A wanted command line that is not the default."""

    phase: str  # held, armed (for the next boot), running or failed
    detail: str


class RecordSummary(TypedDict):
    applied: dict[str, dict[str, Applied]]  # by role and subject
    pending: dict[str, str]  # what waits for a reboot, and why
    trial: Trial | None


class State(RecordSummary):
    boot_id: str
    system: System
    power: Power
    software: Software
    work: Work
    virt: Virt
    neighbours: Neighbours
    irqbalance_oneshot: bool  # it is set to balance once and exit


class Facts(Topology):
    state: State
