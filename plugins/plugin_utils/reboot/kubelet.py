# SPDX-License-Identifier: GPL-3.0-or-later
"""kubelet's part in a host's turn: its restart with new settings, and its start after a reboot."""

from __future__ import annotations

from ...module_utils.change.request import RoleRequest, Wanted
from ...module_utils.errors import EpycError
from ...module_utils.resources.kubelet import KEY
from ...module_utils.state.model import State
from ...module_utils.state.work import running_work
from ..request import rendered
from ..settings.resolve import Settings
from ..wording import count
from ..workloads.kubelet_node import checkpoint_removal

ROLE = "workloads"
_FOR_A_REBOOT = "kubelet:reboot"


def restart(settings: Settings) -> RoleRequest:
    return RoleRequest(events={KEY: settings["reboot_timeout"]})


def refuse_running_pods(state: State, settings: Settings) -> None:
    pods = running_work(state["work"]).get("pod")
    if pods and not (settings["reboot_drain"] or settings["reboot_force"]):
        raise EpycError(
            f"kubelet keeps its present settings, because the node runs {count(pods, 'pod')}. Drain it and run this "
            "again, or set epyc_reboot_drain: kubernetes."
        )


def before_boot(state: State) -> RoleRequest | None:
    """Whoever gave kubelet a static policy, its checkpoints must not keep it down after a reboot of ours."""
    if not state["work"]["kubelet"]["is_static"] or _FOR_A_REBOOT in state["applied"].get(ROLE, {}):
        return None
    wanted = Wanted(items=[rendered(checkpoint_removal(state))], per_layout=False, memo=None)
    return RoleRequest(wanted={_FOR_A_REBOOT: wanted})


def after_boots(state: State) -> RoleRequest | None:
    return RoleRequest(absent=[_FOR_A_REBOOT]) if _FOR_A_REBOOT in state["applied"].get(ROLE, {}) else None
