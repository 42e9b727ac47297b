# SPDX-License-Identifier: GPL-3.0-or-later
"""How containers get the workload CPUs while the host's slices are confined."""

from __future__ import annotations

from ...module_utils.cgroups import WORKLOAD_SLICE
from ...module_utils.cpuset import to_list
from ...module_utils.record.model import Item
from ...module_utils.resources.confinement import CPUSET, ConfinementItem
from ...module_utils.resources.docker import DockerItem
from ...module_utils.state.model import Docker
from ..planning.planner import Planner
from ..planning.reserved import reservation

_MACHINES = "machine.slice"
_HOST_CGROUPS = ("system.", "system-", "user.", "user-")


def trapped_containers(planner: Planner) -> list[str]:
    """The containers that we cannot move out of the host's slices, each with the cause."""
    work = planner.facts["state"]["work"]
    found = [f"Docker's containers ({cause})"] if work["docker"] and (cause := _obstacle(work["docker"])) else []
    if "nerdctl" in work["present"]:
        found.append('nerdctl\'s containers (/etc/nerdctl/nerdctl.toml lacks cgroup_manager = "cgroupfs")')
    return found


def plan_containers(planner: Planner) -> list[Item]:
    work = planner.facts["state"]["work"]
    docker = [_docker(planner, work["docker"])] if work["docker"] else []
    return docker + (_podman(planner) if "podman" in work["present"] else [])


def _obstacle(docker: Docker) -> str:
    parent = docker["parent"]
    # Without systemd's driver, a relative path starts from the runtime's own cgroup.
    is_relative = bool(parent) and not docker["by_systemd"] and not parent.startswith("/")
    is_empty_flag = not parent and docker["parent_file"] is not None and docker["by_systemd"]
    if is_relative or is_empty_flag or parent.lstrip("/").startswith(_HOST_CGROUPS):
        return f"{docker['parent_file']} has the cgroup-parent {parent!r}"
    return docker["fault"]


def _docker(planner: Planner, docker: Docker) -> Item:
    # dockerd does not start if both a flag and its file name the parent.
    is_ours = docker["parent"] in ("", WORKLOAD_SLICE) and docker["parent_file"] in (None, docker["config"])
    parent = WORKLOAD_SLICE if is_ours and docker["by_systemd"] else ""
    if parent:
        planner.decide("Docker's containers", parent, f"{docker['config']} gives them the workload CPUs")
    elif docker["parent_file"]:
        planner.decide("Docker's containers", docker["parent"], f"as {docker['parent_file']} says")
    else:
        planner.decide("Docker's containers", "all CPUs", "its cgroupfs driver keeps them outside the slices")
    return DockerItem(kind="docker", name=docker["config"], parent=parent)


def _podman(planner: Planner) -> list[Item]:
    """Podman has no setting for its slice, which it shares with libvirt."""
    present, profile = planner.facts["state"]["work"]["present"], planner.settings.profile
    if "libvirt" in present or "virtualization" in (profile.name, *profile.ancestors):
        reason = f"guests need the reserved cores in {_MACHINES}; use podman run --cgroup-parent={WORKLOAD_SLICE}"
        planner.decide("Podman's containers", "all CPUs", reason)
        return []
    planner.decide("Podman's containers", _MACHINES, "root's containers get the workload CPUs there")
    cpus = to_list(reservation(planner).workload)
    return [
        ConfinementItem(
            kind="confinement", name="containers", units=[_MACHINES], cpus=cpus, directive=CPUSET, optional=False
        )
    ]
