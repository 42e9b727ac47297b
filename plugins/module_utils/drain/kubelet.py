# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a kubelet that was just started has come up, and its node is ready."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from .. import systemd
from ..errors import EpycError
from ..host import Host
from ..state.kubelet_setup import Setup
from .tool import Tool

_LOOK_SECONDS = 2
# kubelet checks most of its configuration only once it has reached the runtime.
_STEADY_LOOKS = 5
_NODE_USER = "system:node:"


class Watch:
    """Made before the restart. A node that is not ready then, or cannot ask the API server, is not held to that."""

    def __init__(self, host: Host, setup: Setup) -> None:
        self.host, self.setup, self.unit = host, setup, setup.unit or ""
        self._node = self._name()
        self._heartbeat = self._ready_at() if self._node else None
        self._runs = {"", self._state().get("InvocationID", "")}

    def fault(self, seconds: int) -> str | None:
        """Wait, and say what went wrong."""
        steady, earlier = 0, len(self._runs)
        for _ in range(max(seconds // _LOOK_SECONDS, _STEADY_LOOKS)):
            self.host.wait_until(lambda: False, _LOOK_SECONDS)
            state = self._state()
            self._runs.add(state.get("InvocationID", ""))
            if state.get("SubState", "").startswith(("auto-restart", "failed")) or len(self._runs) > earlier + 1:
                return f"{self.unit} stopped{self._last_error()}"
            steady += self.host.exists(self.setup.checkpoints[0])
            if steady >= _STEADY_LOOKS and (not self._heartbeat or self._ready_at() not in (None, self._heartbeat)):
                return None
        what = "the node was not ready" if steady else "kubelet had not started its CPU manager"
        return f"after {seconds} s, {what}{self._last_error()}"

    def _state(self) -> dict[str, str]:
        return systemd.show(self.host, self.unit, "InvocationID", "SubState")

    def _kubectl(self, *words: str) -> str:
        config = self.setup.flags.get("kubeconfig", "")
        return Tool(self.host).ask("kubectl", f"--kubeconfig={config}", *words, timeout=60) if config else ""

    def _name(self) -> str | None:
        with suppress(EpycError):
            user = self._kubectl("auth", "whoami", "--output=jsonpath={.status.userInfo.username}").strip()
            return user.removeprefix(_NODE_USER) if user.startswith(_NODE_USER) else None
        return None

    def _ready_at(self) -> str | None:
        """When kubelet last said that the node is ready. Each start of kubelet renews it."""
        with suppress(EpycError, ValueError, LookupError):
            conditions = json.loads(self._kubectl("get", f"--raw=/api/v1/nodes/{self._node}"))["status"]["conditions"]
            ready = (one for one in conditions if (one["type"], one["status"]) == ("Ready", "True"))
            return next((str(one["lastHeartbeatTime"]) for one in ready), None)
        return None

    def _last_error(self) -> str:
        log = self.host.query(["journalctl", f"--unit={self.unit}", "--lines=50", "--output=cat", "--no-pager"])
        errors = re.findall(r"(?m)^(?:[EF]\d{4} .*?\] |Error: )(.*)", log.out if log else "")
        return f"; its last error: {errors[-1][:500]}" if errors else f"; see journalctl -u {self.unit}"
