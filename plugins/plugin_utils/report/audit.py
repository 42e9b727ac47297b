# SPDX-License-Identifier: GPL-3.0-or-later
"""Looks at one host, and leaves what the page needs in its `HOST.json`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ...module_utils.audit.model import Readings
from ...module_utils.errors import EpycError
from ...module_utils.state.model import Facts
from .. import host_file
from ..other_hosts.model import OtherHost
from ..planning.planner import Planner
from ..roles.planners import whole_plan
from ..settings.resolve import Settings
from ..target import Call, Target
from ..verdict import VerifySection, judge
from ..wording import now, why_failed
from .findings.checks import check_other, find, not_checked
from .findings.model import AuditedHost, Finding

READ, REFUSED, FAILED, UNREACHABLE = "read", "refused", "failed", "unreachable"


@dataclass
class Audit:
    status: str
    error: str = ""
    facts: Facts | None = None
    # Empty where the settings are refused.
    plan: dict[str, Any] = field(default_factory=dict)
    verify: VerifySection | None = None
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def save(self, report_dir: Path, host: str, run: str, groups: Iterable[str] = ()) -> Path:
        """`run` tells the hosts of this run from those of an earlier one. `groups` are the inventory's."""
        section = {
            "run": run,
            "time": now(),
            "groups": list(map(str, groups)),
            "status": self.status,
            "error": self.error,
            "findings": [finding._asdict() for finding in self.findings],
            "not_checked": self.not_checked,
        }
        if self.facts is None:
            return host_file.amend(report_dir, host, report=section)
        return host_file.write(report_dir, host, self.facts, self.plan, verify=self.verify, report=section)


def audit(call: Call, sysroot: str, load_settings: Callable[[], Settings]) -> Audit:
    """Settings that are refused still leave the host's layout and findings to be shown."""
    result = call("audit", {"sysroot": sysroot})
    if result.get("failed"):
        return Audit(FAILED, why_failed(result))
    facts, readings = result["facts"], result["readings"]
    try:
        target = Target(load_settings(), call, facts)
        done = examine(target.planner(whole_host=True), readings)
    except EpycError as error:
        done = examine(Planner(facts, Settings({})), readings)
        done.status, done.error, done.plan = REFUSED, str(error), {}
        return done
    if target.settings.asks_nothing() and not facts["state"]["applied"]:
        return done
    verified = target.verify(metrics=False)
    if verified.get("failed"):
        done.error = f"verify failed: {why_failed(verified)}"
    else:
        done.verify = judge(verified["outcomes"]).section
    return done


def audit_other(host: OtherHost, load_settings: Callable[[], Settings]) -> Audit:
    """The same for a host that does not run Linux. The `state` of its facts tells only what is tuned."""
    done = Audit(READ, facts=cast(Facts, host.facts()))
    try:
        settings = load_settings()
        done.findings, done.not_checked = check_other(host, settings)
        done.plan, done.verify = host.plan(settings), judge(host.verify(settings)).section
    except EpycError as error:
        done.status, done.error = REFUSED, str(error)
        done.findings, done.not_checked = check_other(host, Settings({}))
    return done


def examine(planner: Planner, readings: Readings) -> Audit:
    host = AuditedHost(planner, plan := whole_plan(planner), readings)
    return Audit(READ, facts=planner.facts, plan=plan, findings=find(host), not_checked=not_checked(host))
