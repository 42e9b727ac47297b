# SPDX-License-Identifier: GPL-3.0-or-later
"""Our drop-in for kubelet.

kubelet does not start on a configuration that differs from its checkpoints, and may be restarted at any time. So while
it runs, a new drop-in waits in the record. A restart on the drained host writes it and removes the checkpoints.
"""

from __future__ import annotations

import hashlib
import re
from typing import Literal

from .. import systemd
from ..drain.kubelet import Watch
from ..errors import EpycError, NotApplicable
from ..outcome import CHANGED, DRIFT, NEEDS_RESTART, OK, Outcome
from ..record.model import Item, Ledger
from ..state import kubelet_setup
from ..state.kubelet import running_pods
from ..state.kubelet_setup import OUR_FOLDER, OUR_NAME, Setup
from .base import Resource, Stage
from .run import Mode

# The event that restarts kubelet has this key, and as its value the seconds to wait for the node.
KEY = "kubelet:settings"
_HEADER = "# Managed by ccx.epyc, which overwrites any edit.\n"
_NOTHING = f"{_HEADER}apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
_HEAD = ("apiVersion", "kind")
_LABEL = "kubelet's settings"


class KubeletItem(Item):
    kind: Literal["kubelet"]
    content: str
    # The flags that would override it.
    flags: list[str]


class KubeletLedger(Ledger, total=False):
    # The files that we have written, with their texts.
    files: dict[str, str]
    # Of the files that wait.
    digest: str
    # Whether a run that may have been killed has stopped kubelet.
    stopped: bool


class Kubelet(Resource[KubeletItem, KubeletLedger]):
    kind = "kubelet"
    stage = Stage.GUESTS

    def converge(self) -> list[Outcome]:
        setup = kubelet_setup.find(self.host)
        wanted = self._wanted(setup) if self.items else {}
        found = {path: text for path in {**self.ledger.get("files", {}), **wanted} if (text := self.host.read(path))}
        digest, self.ledger["waits"] = self.ledger.pop("digest", ""), ""
        if found == wanted and not self.ledger.get("stopped"):
            self.ledger["files"] = wanted
            return [self._effect(setup)]
        diff = ("".join(found.values()), "".join(wanted.values()))
        outcome = Outcome(CHANGED, "ours" if wanted else "its own", "others", changed=True, label=_LABEL, diff=diff)
        outcome.detail = "a file was edited or removed, or the unit has changed"
        seconds = self.run.events.get(KEY)
        if not self._is_at_work(setup):
            if not self.run.dry:
                self._install(setup, wanted)
        elif isinstance(seconds, int):
            if not self.run.dry:
                self._try(setup, wanted, found, seconds)
        else:
            self._wait(wanted)
            outcome.changed = self.ledger["digest"] != digest
            if not outcome.changed:
                outcome.status, outcome.code = DRIFT if self.run.mode is Mode.VERIFY else OK, NEEDS_RESTART
                outcome.detail = f"{self.ledger['waits']}; run site, with the node drained or a drain hook"
        return [outcome]

    def stand_down(self) -> None:
        """kubelet does not start with CPUs or nodes that are gone. Nor without its folder, so a file stays there."""
        files = self.ledger.get("files", {})
        for path in [path for path in files if not path.startswith(systemd.UNIT_DIR)]:
            files[path] = _NOTHING
            self.run.write_file(path, _NOTHING)

    def _wanted(self, setup: Setup) -> dict[str, str]:
        item = self.items[-1]
        if setup.unit is None:
            raise NotApplicable("neither kubelet, k3s nor RKE2 is installed as a systemd service that is not masked")
        if flags := [f"--{flag}" for flag in item["flags"] if flag in setup.flags]:
            place = "kubelet-arg" if setup.embedded_in else f"what `systemctl cat {setup.unit}` shows or reads"
            raise EpycError(
                f"{setup.unit} gives kubelet {', '.join(flags)}, which would override ours; remove that from {place}. "
                "epyc_kubelet and epyc_reserved have settings for the same"
            )
        for path in (path for path in setup.files if path.startswith(f"{setup.folder}/") and path > setup.drop_in):
            text, keys = self.host.value(path) or "", re.findall(r"(?m)^(\w+):", item["content"])
            if later := [key for key in keys if key not in _HEAD and re.search(rf"(?m)^[^#\n]*\b{key}\b", text)]:
                raise EpycError(f"{path} is read after our drop-in, and sets {', '.join(later)}; remove that there")
        files = {setup.drop_in: item["content"]}
        if not setup.folder:
            if not setup.command:
                lack = f"{setup.embedded_in} has none before 1.32, or its first start" if setup.embedded_in else ""
                lack = lack or f"{setup.unit} starts kubelet through another program"
                raise EpycError(f"kubelet's folder of drop-ins (--config-dir) was not found: {lack}")
            command = f"[Service]\nExecStart=\nExecStart={setup.command} --config-dir={OUR_FOLDER}\n"
            files[f"{systemd.UNIT_DIR}/{setup.unit}.d/{OUR_NAME}"] = _HEADER + command
        for path in files:
            self.host.require_regular(path)
            self.host.require_changeable(path)
        return files

    def _is_at_work(self, setup: Setup) -> bool:
        """Until its node has joined a cluster, kubelet starts and fails over and over, and leaves no checkpoint."""
        if not (setup.unit and self.host.has_systemd()):
            return False
        is_running = systemd.is_active(self.host, setup.unit) and self.host.exists(setup.checkpoints[0])
        return is_running or self.ledger.get("stopped", False) or bool(running_pods(self.host))

    def _effect(self, setup: Setup) -> Outcome:
        if self.items and self.run.mode is Mode.VERIFY and self.host.has_systemd():
            if not systemd.is_active(self.host, setup.unit or ""):
                return Outcome(DRIFT, "running", "stopped", f"see journalctl -u {setup.unit}", label=_LABEL)
            if '"static"' not in (self.host.value(setup.checkpoints[0]) or ""):
                cause = f"{setup.checkpoints[0]} does not show it; see whether a later drop-in overrides ours"
                return Outcome(DRIFT, "the static CPU policy", "another", cause, label=_LABEL)
        return Outcome(OK, label=_LABEL)

    def _wait(self, wanted: dict[str, str]) -> None:
        self.ledger["waits"] = f"{'our' if wanted else 'its own'} settings wait for kubelet's restart"
        self.ledger["digest"] = hashlib.sha256(repr(wanted).encode()).hexdigest()

    def _try(self, setup: Setup, wanted: dict[str, str], before: dict[str, str], seconds: int) -> None:
        self._wait(wanted)
        if fault := self._restart(setup, wanted, seconds):
            again = self._restart(setup, before, seconds)
            after = f"The earlier ones are back, but {again}" if again else "It runs with the earlier ones again"
            raise EpycError(f"kubelet did not come up with the new settings: {fault}\n{after}")
        self.ledger["waits"] = ""
        del self.ledger["digest"]

    def _restart(self, setup: Setup, files: dict[str, str], seconds: int) -> str | None:
        watch, unit = Watch(self.host, setup), setup.unit or ""
        self.ledger["stopped"] = True
        self.run.save()
        try:
            self.run.command(["systemctl", "stop", unit])
            self._install(setup, files)
        finally:
            # k3s would keep systemctl waiting for as long as it is not ready.
            self.run.command(["systemctl", "start", "--no-block", unit])
        fault = watch.fault(seconds)
        del self.ledger["stopped"]
        return fault

    def _install(self, setup: Setup, files: dict[str, str]) -> None:
        old = self.ledger.get("files", {})
        self.ledger["files"] = {**old, **files}
        self.run.save()
        for path in [*setup.checkpoints, *(path for path in reversed(old) if path not in files)]:
            self.host.remove(path)
        for path, text in files.items():
            self.run.write_file(path, text, 0o644)
        self.run.command(systemd.DAEMON_RELOAD)
        self.ledger["files"] = files
