# SPDX-License-Identifier: GPL-3.0-or-later
"""Our tuning in the options of a Proxmox VM. No VM is ever started, stopped or changed while it runs."""

from __future__ import annotations

import shlex
from typing import Literal

from ..errors import EpycError, NotApplicable
from ..outcome import CHANGED, OK, Outcome
from ..record.model import Item, Ledger
from ..virt import proxmox, pve_config, qm
from ..virt.model import Memory
from ..virt.pve_config import Changes, Config, Options
from .base import Resource, Stage
from .guest_pages import missing_pages, restart_due

_QM = ["qm", "set"]
# In the order of a size's numbers.
_SIZED = (("sockets", "cores", "vcpus"), ("memory",))


class VmItem(Item):
    """Its name is the VM's id."""

    kind: Literal["vm"]
    guest: str
    options: Changes


class VmLedger(Ledger, total=False):
    uuid: str | None
    # Only of the options that we changed.
    originals: Changes
    # The vCPUs and MiB that it has unless its owner resized it; during a change, those before and after.
    sizes: list[list[int]]
    # Where there is no qm to run, the file as it was before us.
    text: str | None


class Vm(Resource[VmItem, VmLedger]):
    kind = "vm"
    stage = Stage.GUESTS

    @property
    def vmid(self) -> int:
        return int(self.name)

    def converge(self) -> list[Outcome]:
        config = proxmox.read_config(self.host, self.vmid)
        if not self.host.is_dir(proxmox.VMS) and proxmox.is_installed(self.host):
            raise EpycError(proxmox.NOT_MOUNTED)
        if not self.items:
            return self._undo(config)
        if config is None:
            raise NotApplicable(f"this node has no VM {self.vmid}; its place is kept for it")
        options, wanted = config.coming, self.items[-1]["options"]
        originals = self._originals(options)
        originals.update({key: qm.read(options, key) for key in qm.changes_to(options, wanted) if key not in originals})
        returning = {key: value for key, value in originals.items() if key not in wanted}
        changes = qm.changes_to(options, {**wanted, **returning})
        if "balloon" in qm.misfits(pve_config.changed(options, changes)):
            raise EpycError(
                f"VM {self.vmid} would have less memory than its balloon's {options['balloon']} MiB; "
                f"lower that with `qm set {self.vmid} --balloon`"
            )
        outcome = self._bring(config, changes)
        for key in returning:
            del originals[key]
        running = config.current if proxmox.pid_of(self.host, self.vmid) else None
        planned, held = (self._memory(one) for one in (pve_config.changed(options, changes), running))
        lack = missing_pages(self.run, self.items[-1]["guest"], planned, held)
        return [outcome, *self._running(config, wanted, lack)]

    def _undo(self, config: Config | None) -> list[Outcome]:
        if config is None:
            self._name_what_moved_away()
            return []
        options = config.coming
        if not (originals := self._originals(options)):
            return []
        if misfits := qm.misfits(pve_config.changed(options, qm.changes_to(options, originals))):
            originals = {**originals, **dict.fromkeys(misfits)}
            self.run.left.append(f"VM {self.vmid} is left without {', '.join(misfits)}, which its size does not fit")
        outcome = self._bring(config, qm.changes_to(options, originals))
        if outcome.changed and qm.changes_to(config.current, originals) and proxmox.pid_of(self.host, self.vmid):
            self.run.warnings.append(f"VM {self.vmid} keeps its cores and pages until it is shut down")
        return [outcome]

    def _name_what_moved_away(self) -> None:
        node = proxmox.elsewhere(self.host).get(self.vmid)
        config = proxmox.read_config(self.host, self.vmid, proxmox.folder_of(node)) if node else None
        if config and (changes := qm.changes_to(config.coming, self._originals(config.coming))):
            command = shlex.join([*_QM, self.name, *qm.arguments(changes)])
            self.run.left.append(f"VM {self.vmid} took its tuning to the node {node}; `{command}` there undoes it")

    def _originals(self, options: Options) -> Changes:
        """Those of an earlier VM with this id mean nothing, and a size that the owner has set since stays."""
        uuid = pve_config.properties(options.get("smbios1")).get("uuid")
        if self.ledger.get("uuid") not in (None, uuid):
            self.ledger.update({"originals": {}, "text": None})
        self.ledger["uuid"] = uuid
        originals: Changes = self.ledger.setdefault("originals", {})
        for keys, found, known in zip(_SIZED, _size(options), zip(*self.ledger.get("sizes", []))):
            for key in keys if found not in known else ():
                originals.pop(key, None)
        return originals

    def _bring(self, config: Config, changes: Changes) -> Outcome:
        before, after = config.coming, pve_config.changed(config.coming, changes)
        state = "tuned" if self.items else "untuned"
        if changes:
            self._refuse_obstacles(config, changes)
        if changes and not self.run.dry:
            self.ledger["sizes"] = [_size(before), _size(after)]
            # qm compares new memory with the balloon that is in force, unless it is told the coming one.
            self._set(
                {**changes, "balloon": after["balloon"]} if "memory" in changes and "balloon" in after else changes
            )
        self.ledger["sizes"] = [_size(after)]
        if not changes:
            return Outcome(OK, state, state)
        diff = (_show(before, changes), _show(after, changes))
        found = f"other values in {', '.join(changes)}"
        return Outcome(CHANGED, state, found, "the VM was edited or rolled back", changed=True, diff=diff)

    def _refuse_obstacles(self, config: Config, changes: Changes) -> None:
        if lock := config.current.get("lock"):
            raise EpycError(f"VM {self.vmid} is locked ({lock}); run again when Proxmox has released it")
        if proxmox.lacks_quorum(self.host):
            raise EpycError(f"VM {self.vmid} cannot be changed while the cluster has no quorum")
        for key, feature in (("vcpus", "cpu"), ("memory", "memory")):
            if key in changes and proxmox.hotplugs(config.current, feature) and proxmox.pid_of(self.host, self.vmid):
                raise EpycError(f"Proxmox would change the {key} of VM {self.vmid} while it runs; shut it down first")

    def _set(self, changes: Changes) -> None:
        argv, path = [*_QM, self.name, *qm.arguments(changes)], proxmox.path_of(self.vmid)
        text = self.host.read(path) or ""
        if not self.host.can_run(argv):
            self.ledger["text"] = self.ledger.get("text") or text
        self.run.save()
        if self.host.run(argv) is None:
            first = self.ledger.get("text") or ""
            text = pve_config.edited(text, changes, runs=proxmox.pid_of(self.host, self.vmid) is not None)
            self.run.write_file(path, first if sorted(first.split()) == sorted(text.split()) else text)
        now = pve_config.parse(self.host.read(path) or "").coming
        if dropped := [key for key, value in changes.items() if now.get(key) != value]:
            raise EpycError(f"qm accepted the options of VM {self.vmid}, but did not keep {', '.join(dropped)}")

    def _memory(self, options: Options | None) -> list[Memory]:
        return [] if options is None else proxmox.summarise(self.host, self.vmid, options)["memory"]

    def _running(self, config: Config, wanted: Changes, lack: str) -> list[Outcome]:
        if proxmox.pid_of(self.host, self.vmid) is None:
            return []
        label = f"guest {self.items[-1]['guest']}"
        if stale := qm.changes_to(config.current, wanted):
            cause = f"it runs with other values in {', '.join(stale)}"
            return [restart_due(self.items[-1]["guest"], cause, f"restart it with `qm reboot {self.vmid}`", lack)]
        return [Outcome(OK, "running as tuned", "running as tuned", label=label)]


def _size(options: Options) -> list[int]:
    return [proxmox.vcpus_of(options), proxmox.memory_mb_of(options)]


def _show(options: Options, keys: Changes) -> str:
    """Only what changes: other options can hold passwords."""
    return "".join(f"{key}: {options[key]}\n" for key in sorted(keys) if key in options)
