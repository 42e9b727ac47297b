# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes a node out of Slurm's service, and returns it. The node's reason says whose drain it is."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import EpycError
from .tool import Progress, Tool

REASON = "Reboot by ccx.epyc"
# slurmctld adds to the reason when a reboot outlasts SlurmdTimeout.
_OURS = (REASON, f"{REASON} : Not responding")
# A node can keep its reason after RESUME, even if slurmctld then drains it, which would look like our drain.
_UNDONE = "Resumed by ccx.epyc"
_GETS_NO_JOBS = {"DRAIN", "FAIL"}


class Node(NamedTuple):
    name: str
    states: set[str]
    reason: str

    @property
    def is_out(self) -> bool:
        return bool(self.states & {"DOWN", *_GETS_NO_JOBS})


def drain(tool: Tool, names: str) -> Progress:
    for node in _nodes(tool, names):
        if not node.is_out:
            _update(tool, node, "State=DRAIN", f"Reason={REASON}")
        elif not node.states & _GETS_NO_JOBS and _boot_ends_down(tool):
            _update(tool, node, "State=DRAIN", f"Reason={node.reason or REASON}")
    jobs = tool.ask("squeue", "--noheader", "--all", f"--nodelist={names}", "--format=%i").split()
    listed = ", ".join(jobs[:10]) + (" and more" if jobs[10:] else "")
    return tool.progress(f"these jobs still run on {names}: {listed}" if jobs else None)


def undrain(tool: Tool, names: str) -> Progress:
    silent, notices = [], []
    for node in _nodes(tool, names):
        if node.states & {"INVALID_REG", "INVAL"}:
            raise EpycError(
                f"slurmctld does not accept the node {node.name}: {node.reason}. Mend its line in slurm.conf, "
                f"restart slurmd, and run `scontrol update NodeName={node.name} State=RESUME`"
            )
        if not node.is_out:
            silent += [node.name] if "NOT_RESPONDING" in node.states else []
        elif node.reason in _OURS:
            _update(tool, node, "State=RESUME", f"Reason={_UNDONE}")
            # slurmctld now has it register again.
            silent.append(node.name)
        else:
            notices.append(f"the Slurm node {node.name} stays out of service, for another's reason: {node.reason}")
    return tool.progress(f"slurmd on {', '.join(silent)} does not answer slurmctld" if silent else None, notices)


def _update(tool: Tool, node: Node, *values: str) -> None:
    tool.change("scontrol", "update", f"NodeName={node.name}", *values)


def _boot_ends_down(tool: Tool) -> bool:
    """Whether a node that is only DOWN gets jobs again as soon as its slurmd registers."""
    return bool(re.search(r"^ReturnToService\s*= 2", tool.ask("scontrol", "show", "config"), re.MULTILINE))


def _nodes(tool: Tool, names: str) -> list[Node]:
    """More than one where a host runs several slurmd."""
    nodes = []
    for text in re.split(r"^NodeName=", tool.ask("scontrol", "show", "node", names), flags=re.MULTILINE)[1:]:
        state = "".join(re.findall(r"^\s+State=(\S+)", text, re.MULTILINE)[:1]).replace("*", "+NOT_RESPONDING")
        reason = re.search(r"^\s+Reason=(.*?)(?: \[[^\[\]@]*@[^\[\]]*\])?$", text, re.MULTILINE)
        nodes.append(Node(text.split()[0], set(re.findall(r"[A-Z_]+", state)), reason[1] if reason else ""))
    if not nodes:
        raise EpycError(f"Slurm has no node {names}; give this host's name in the variable slurm_node")
    return nodes
