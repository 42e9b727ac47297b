# SPDX-License-Identifier: GPL-3.0-or-later
"""What our action plugins share: Ansible's variables become settings, and its module calls a Target."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.errors import EpycError, explain
from .esxi.identity import InventoryHost
from .esxi.tuning import read_esxi
from .invocation import Invocation
from .other_hosts.kinds import HostKind, kind_of, skipped
from .other_hosts.model import OtherHost
from .settings.generated.values import SettingName
from .settings.resolve import Settings
from .target import Result, Target
from .windows.host import read_windows

# Ansible prints a failed result whole, on one line, where these would bury the message.
_ONLY_ON_SUCCESS = ("diff", "outcomes", "summary")


class EpycAction(ActionBase):
    ARGUMENTS: ClassVar[dict[str, Any]] = {}
    # The settings to check at the start; None for all. Others are read when they are asked for.
    SETTINGS: ClassVar[tuple[SettingName, ...] | None] = None
    # Any other kind of host is skipped, and not contacted.
    SERVES: ClassVar[tuple[HostKind, ...]] = (HostKind.LINUX,)

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        result: Result = super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        self._discovered: dict[str, Any] = {}
        args = self.validate_argument_spec(self.ARGUMENTS)[1]
        try:
            settings = self.read_settings(self.SETTINGS)
            for warning in settings.warnings:
                # Without the host's name, Ansible shows it once.
                self._display.warning(warning)
            self._require_chosen_host(settings)
            self.kind = self.kind_of_host(settings)
            if not self.serves_host:
                self._display.warning((nothing := skipped(self.kind))["msg"])
                return {**result, **nothing}
            if self.kind is not HostKind.LINUX:
                # The play's `become` is meant for its Linux hosts.
                self._connection.set_become_plugin(None)
            stamp = f"{self.play_id} {settings['sysroot']}{' check' if self._task.check_mode else ''}"
            known = self.task_vars.get("ansible_facts", {}).get("epyc")
            # Facts from a cache or an earlier play are never used.
            earlier = plain(known) if isinstance(known, Mapping) and known.get("stamp") == stamp else None
            target = Target(settings, self._call, earlier if self.trusts_facts else None, self._task.check_mode)
            target.say = self._say
            if earlier and self._task.check_mode:
                target.predicted = earlier["state"]["pending"]
            result.update(self.act(target, args))
        except (EpycError, OSError) as error:
            return {**result, "failed": True, "msg": explain(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        for notice in result.pop("notices", []):
            self._display.warning(f"{self.host_name}: {notice}")
        if result.get("failed"):
            return {name: value for name, value in result.items() if name not in _ONLY_ON_SUCCESS}
        if target.known_facts and {**target.known_facts, "stamp": stamp} != known:
            self._discovered["epyc"] = {**target.known_facts, "stamp": stamp}
        return {**result, "ansible_facts": self._discovered}

    def kind_of_host(self, settings: Settings) -> HostKind:
        return kind_of(settings, self.task_vars, getattr(self._connection._shell, "_IS_WINDOWS", False))

    @property
    def serves_host(self) -> bool:
        return self.kind in self.SERVES

    def read_other_host(self, settings: Settings) -> OtherHost:
        return read_esxi(settings, self.inventory_host) if self.kind is HostKind.ESXI else read_windows(self._call)

    def read_settings(self, only: Sequence[SettingName] | None = None, **overrides: object) -> Settings:
        return Settings(
            {**self.task_vars, **overrides}, self._expand, only, self._task.get_variable_manager().extra_vars
        )

    @property
    def trusts_facts(self) -> bool:
        """Whether the play's facts are still true. Anyone's task can define a guest or start a job in between."""
        return False

    @property
    def host_name(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def inventory_host(self) -> InventoryHost:
        return InventoryHost(self.host_name, self._vsphere_addresses)

    def _vsphere_addresses(self) -> dict[str, str]:
        found = {}
        for name in self.task_vars["groups"]["all"]:
            # An address that cannot be evaluated fails its own host.
            with suppress(AnsibleError):
                if address := self.task_vars["hostvars"][name].get("epyc_vsphere_address"):
                    found[str(name)] = str(address)
        return found

    @property
    def play_id(self) -> str:
        return str(self._task.get_play()._uuid)

    @property
    def invocation(self) -> Invocation:
        sources = list(map(str, self.task_vars.get("ansible_inventory_sources", [])))
        return Invocation(sources, bool(self._task.get_variable_manager().extra_vars))

    @property
    def in_site(self) -> bool:
        return self.task_vars.get("__epyc_playbook") == "site"

    def report_dir(self, settings: Settings) -> Path:
        """Resolved here, where the working directory is still the user's."""
        return Path(os.path.expanduser(settings["report_dir"])).absolute()

    def _say(self, step: str) -> None:
        """On stderr, like a warning: stdout may be a callback's JSON."""
        self._display.display(f"{self.host_name}: {step}", stderr=True)

    def _require_chosen_host(self, settings: Settings) -> None:
        """Ansible picks a play's hosts before it reads the inventory's variables, so there `epyc_hosts` picks none."""
        if "__epyc_playbook" not in self.task_vars or not settings.is_explicit("hosts"):
            return
        chosen = self._task.get_variable_manager()._inventory.get_hosts(settings["hosts"], ignore_restrictions=True)
        if not any(host.name == self.host_name for host in chosen):
            raise EpycError("epyc_hosts leaves this host out, but has no effect in the inventory; give it with -e")

    def _call(self, module: str, args: dict[str, Any]) -> Result:
        if self._connection.transport.endswith("local") and args.get("sysroot"):
            # A local module runs in the playbook's directory, which is inside the collection.
            args = {**args, "sysroot": os.path.abspath(os.path.expanduser(args["sysroot"]))}
        result: Result = self._execute_module(f"ccx.epyc.{module}", args, task_vars=self.task_vars)
        result.pop("invocation", None)
        if result.get("failed") and not result.get("msg") and (crash := result.get("exception")):
            # From 2.19, a module that crashes gives its cause only here.
            result["msg"] = f"{module} crashed on the host: {getattr(getattr(crash, 'event', None), 'msg', crash)}"
        # The interpreter that Ansible discovered, so that it does not search again for every task.
        self._discovered.update(
            {name: value for name, value in result.get("ansible_facts", {}).items() if name != "epyc"}
        )
        if "ansible_facts" in result:
            result["ansible_facts"] = plain(result["ansible_facts"])
        return result

    def _expand(self, value: object) -> Any:
        try:
            return plain(self._templar.template(value), omit=self.task_vars.get("omit"))
        except AnsibleError as error:
            if type(error).__name__ == "AnsibleValueOmittedError":
                return None
            raise EpycError(str(error)) from None


def plain(value: Any, omit: object = None) -> Any:
    """Without Ansible's subclasses of the built-in types. Before 2.19, `omit` is a string to look out for."""

    def convert(other: Any) -> Any:
        if isinstance(other, Mapping):
            return dict(other)
        return list(other) if isinstance(other, (range, set)) else str(other)

    text = json.dumps(value, default=convert)
    return json.loads(text.replace(json.dumps(omit), "null") if isinstance(omit, str) else text)
