# SPDX-License-Identifier: GPL-3.0-or-later
"""What a playbook prints of all its hosts, from the results that their tasks have registered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils.outcome import DRIFT
from ..plugin_utils.action import EpycAction, plain
from ..plugin_utils.fleet_summary import HostRun, describe_plans, describe_site, describe_verdicts
from ..plugin_utils.other_hosts.kinds import HostKind
from ..plugin_utils.preflight import roles_to_run
from ..plugin_utils.settings.setting import HOST_ROLES
from ..plugin_utils.target import Result, Target

_MOST_CAUSES = 3
Variables = Mapping[str, Any]


class ActionModule(EpycAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "of": {"type": "str", "choices": ["plan", "site", "verify"], "required": True},
    }
    SETTINGS = ("sysroot",)
    SERVES = tuple(HostKind)
    _requires_connection = False

    def act(self, target: Target, args: dict[str, Any]) -> Result:
        hosts = {name: self.task_vars["hostvars"][name] for name in self.task_vars["ansible_play_hosts"]}
        lost = [name for name in self.task_vars["ansible_play_hosts_all"] if name not in hosts]
        failures = {name: _failure_of(self.task_vars["hostvars"][name]) for name in lost}
        failed = {name: _causes(result) for name, result in failures.items()}
        runs = {name: run for name, own in hosts.items() if args["of"] == "site" and (run := _run_of(own))}
        if runs:
            lines = describe_site(runs, failed, target.check_mode, self._command)
        elif args["of"] == "verify":
            has_drift = any(result.get("state") == DRIFT for result in failures.values())
            lines = describe_verdicts(_summaries(hosts, "__epyc_verify"), failed, has_drift, self._command)
        else:
            # Also for a `site` whose tags leave no role.
            lines = describe_plans(_summaries(hosts, "__epyc_plan"), failed)
        return {"changed": False, "summary": lines}

    def _command(self, playbook: str, *more: str) -> str:
        options = [("--limit", self.task_vars.get("ansible_limit") or "")]
        tags, skipped = self.task_vars["ansible_run_tags"], self.task_vars["ansible_skip_tags"]
        if playbook == "site":
            options += [("--tags", ",".join(tag for tag in tags if tag != "all")), ("--skip-tags", ",".join(skipped))]
        elif playbook == "verify" and 0 < len(roles := roles_to_run(tags, skipped, [])) < len(HOST_ROLES):
            options += [("-e", f"epyc_verify_roles={','.join(roles)}")]
        words = [word for option in options if option[1] for word in option]
        given = "  # with the same -e" if self.invocation.had_extra_vars else ""
        return self.invocation.command(playbook, *words, *more) + given


def _failure_of(variables: Variables) -> Variables:
    """Empty where it was none of our tasks, such as a hook."""
    results = (variables.get(f"__epyc_{task}", {}) for task in ("plan", "tune", "verify", "reboot_done"))
    return next((result for result in results if result.get("failed") or result.get("unreachable")), {})


def _causes(failure: Variables) -> list[str]:
    if failure.get("unreachable"):
        return ["it is unreachable"]
    lines = str(failure.get("msg", "")).splitlines()
    # A verdict begins with its totals.
    causes = lines[1:] if "state" in failure else lines
    return causes[:_MOST_CAUSES] or ["see above"]


def _summaries(hosts: Mapping[str, Variables], result: str) -> dict[str, list[str]]:
    """A host that was skipped has none."""
    return {name: plain(lines) for name, own in hosts.items() if (lines := own.get(result, {}).get("summary"))}


def _run_of(variables: Variables) -> HostRun | None:
    planned, tuned = variables.get("__epyc_plan", {}), variables.get("__epyc_tune", {})
    # Where the tags leave no role, the result is an earlier play's, if there is one.
    if "checked" not in planned or tuned.get("so_far", {}).get("play") != planned["checked"]["play"]:
        return None
    return HostRun(
        effects=plain(tuned["so_far"]["effects"]),
        pending=list(variables["ansible_facts"]["epyc"]["state"]["pending"]),
        was_rebooted=bool(tuned["reboot"]["due"] and variables.get("__epyc_reboot_done", {}).get("rebooted")),
        notes=plain(planned["plan"]["notes"]),
    )
