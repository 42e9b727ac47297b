# SPDX-License-Identifier: GPL-3.0-or-later
"""The shape of `ansible_facts.epyc.state`: what the planner must know of a host besides its layout."""

from __future__ import annotations

from typing import Literal, TypedDict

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
    thp_sizes: list[str]  # those, such as 64kB, that have a THP setting of their own and are not off
    record_is_remote: bool  # whether /var/lib/epyc is on a network mount


class Power(TypedDict):
    driver: str | None
    governors: list[str]  # on offer
    governor: str | None
    epps: list[str]  # on offer under the present governor; empty without EPP
    boost: bool | None
    idle_states: list[str]


class _RunningVm(TypedDict, total=False):
    vmid: int  # only under Proxmox


class RunningGuest(_RunningVm):
    """A running QEMU process or Xen domain."""

    name: str
    memory_mb: int  # of this kernel's memory, so 0 for a Xen domain
    hugepage_kb: int | None  # None on ordinary memory
    pinned: bool


class Docker(TypedDict):
    config: str  # the path of its daemon.json
    parent: str  # the cgroup or slice that is set for its containers, or empty
    parent_file: str | None  # the file that sets it
    by_systemd: bool  # whether its cgroup driver is systemd's, as it is by default under cgroup v2
    fault: str  # why its configuration is out of our reach, or empty


class Kubelet(TypedDict):
    """What its own configuration means for ours."""

    reserved_cgroups: list[str]  # where one is set, which rules out reservedSystemCPUs
    eviction: str | None  # its hard threshold `memory.available`, as written
    unit: str | None  # the service that runs it, unless that is masked
    own: dict[str, str]  # its topology_policy, reserved cpus, system_memory and kube_memory, as written
    checkpoints: list[str]  # where its CPU and memory managers keep their state
    is_static: bool  # whether either of them last ran with its static policy


class Work(TypedDict):
    """What the host runs for its users."""

    # The container runtimes, schedulers, hypervisors and cluster daemons that are installed or running.
    present: list[str]
    guests: list[RunningGuest]
    jobs: int  # running Slurm jobs
    pods: int
    node_pods: int  # those of `pods` that no drain moves: static ones, and DaemonSets'
    containers: int  # running system containers: Proxmox's, LXC's and Incus's
    beneath_slices: list[str]  # running guests and containers in system.slice or user.slice
    pinned_services: dict[str, str]  # the CPUs that an administrator gave services in system.slice
    workload_services: dict[str, str]  # the services in system.slice that need workload CPUs, and for what
    wrappers: dict[str, list[str]]  # the services that run no program, and the units that each stands for
    docker: Docker | None
    kubelet_reserved: str | None  # the CPUs that kubelet keeps from pods
    kubelet: Kubelet
    left_drained: bool  # whether our libvirt hook has domains to start again, or autostart to restore


class Affinity(TypedDict):
    """The CPUs of what is running and pinned."""

    services: dict[str, str]  # by unit
    guests: dict[str, str]  # of QEMU processes' vCPU threads, by name


class Tuned(TypedDict):
    profile: str | None
    post_loaded: str | None  # empty if unused, None where this version has none
    profile_dirs: list[str]  # where a profile of ours goes


class Neighbours(TypedDict):
    """Other tools that write the values we write."""

    installed: list[str]
    active: list[str]  # running, or started at boot
    tuned: Tuned | None


# Where a piece of earlier tuning is set. `manager`, `slice` and `service` are systemd's files.
Source = Literal[
    "argument",
    "tuned_argument",
    "tuned",
    "sysctl",
    "script",
    "manager",
    "slice",
    "service",
    "mount",
    "domain",
    "postgresql",
]
# The setting that it bears on; or that it counts pages of the default size, or takes pages of that size.
Topic = Literal[
    "amd_pstate",
    "boost",
    "epp",
    "governor",
    "hugepages",
    "idle_states_disabled",
    "irq_mode",
    "ksm",
    "max_cstate",
    "mitigations",
    "numa_balancing",
    "reserved",
    "sched_migration_cost_ns",
    "sched_min_slice_ns",
    "services",
    "sysctl",
    "thp",
    "thp_defrag",
    "zone_reclaim",
    "default_pages",
    "default_size",
]


class Piece(TypedDict):
    """One line or argument of someone else's tuning."""

    source: Source
    file: str
    text: str
    topic: Topic
    value: str  # empty where the text does not tell


class Slurm(TypedDict):
    """From the cluster's slurm.conf."""

    node: dict[str, str]  # this host's line, with its defaults; empty if it has none
    parameters: list[str]  # SlurmdParameters
    gres_types: list[str]


class Software(TypedDict):
    hostname: str | None  # the short one
    gcc: list[int] | None  # major and minor version
    gcc_marches: list[str]  # the Zen targets that GCC says it has; empty where it cannot be asked
    kubelet: list[int] | None
    slurm: Slurm | None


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
    restarts: dict[str, str]  # what waits for a restart on a drained host, and why
    trial: Trial | None


class State(RecordSummary):
    boot_id: str
    system: System
    power: Power
    software: Software
    work: Work
    virt: Virt
    affinity: Affinity
    neighbours: Neighbours
    earlier: list[Piece]
    irqbalance_oneshot: bool  # it is set to balance once and exit


class Facts(Topology):
    state: State
