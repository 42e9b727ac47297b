# SPDX-License-Identifier: GPL-3.0-or-later
"""What the module `ccx.epyc.trial` does: each step of a reboot is a request to the one change mechanism."""

from __future__ import annotations

from typing import Any

from . import service
from .boot import stored
from .change.request import RoleRequest
from .errors import EpycError
from .host import Host
from .outcome import BY_KEXEC, NO_TRIAL
from .record.store import Record
from .state.boot import of_xen
from .state.snapshot import read_facts
from .trial.entries import UNDER_XEN
from .trial.machine import Step

STEPS = ("inspect", "hold", "generalise", "arm", "confirm", "reject", "settle")
_ROLE = "kernel_cmdline"


def take(host: Host, params: dict[str, Any]) -> service.Result:
    name = params["step"]
    result: service.Result = {"changed": False, "obstacle": None, "armed": False, "by_kexec": False}
    if name != "settle":
        result.update(_ask(host, params))
    elif host.has_systemd():
        host.query(["systemctl", "is-system-running", "--wait"], timeout=params["seconds"])
    return result if name == "inspect" else {**result, "ansible_facts": {"epyc": read_facts(host)}}


def _ask(host: Host, params: dict[str, Any]) -> service.Result:
    """To inspect is to arm in check mode."""
    name, record = params["step"], Record(host)
    step = Step(step="arm" if name == "inspect" else name, seconds=params.get("seconds") or 0)
    step.update({"plain": params.get("plain", False), "cause": params.get("cause") or ""})
    step.update({"kexec": params.get("kexec", False), "force": params.get("force", False)})
    request = RoleRequest(events={stored.key(stored.LINUX): step})
    if name == "generalise":
        request["absent"] = [subject for subject, held in record.wanted.get(_ROLE, {}).items() if held["layouts"]]
    done = service.change(host, {"request": {_ROLE: request}}, check_mode=name == "inspect", with_diff=False)
    if done.get("failed"):
        raise EpycError(done["msg"])
    obstacle = next((outcome["detail"] for outcome in done["outcomes"] if outcome["code"] == NO_TRIAL), None)
    trial = done["summary"]["trial"]
    is_armed = name == "arm" and not obstacle and bool(trial) and trial["phase"] == "armed"
    if step["step"] == "arm" and stored.items_in(record, stored.XEN) and of_xen(host, record):
        obstacle = UNDER_XEN
    by_kexec = not obstacle and any(outcome["code"] == BY_KEXEC for outcome in done["outcomes"])
    changed = done["changed"] and name != "inspect"
    return {"changed": changed, "obstacle": obstacle, "armed": is_armed, "by_kexec": by_kexec}
