# SPDX-License-Identifier: GPL-3.0-or-later
"""What the module `ccx.epyc.change` does, apart from Ansible."""

from __future__ import annotations

from typing import Any

from . import metrics, results
from .change import engine
from .host import Host
from .state.applied import read_summary


def change(host: Host, params: dict[str, Any], check_mode: bool, with_diff: bool) -> dict[str, Any]:
    if params.get("request") is None:
        # Imported here, since every call compiles what it imports and only one in a play reads.
        from .state.snapshot import read_facts

        return {"changed": False, "ansible_facts": {"epyc": read_facts(host)}}
    if params.get("boot_id") not in (None, host.boot_id()):
        return {"changed": False, "rebooted_since": True}
    if params.get("verify"):
        report = engine.verify(host, params["request"])
        result = {**results.module_result(report), "changed": False}
        if params.get("textfile") and not check_mode:
            metrics.write(host, params["textfile"], result["outcomes"])
        return {**result, "notices": report.warnings}
    report = (engine.check if check_mode else engine.apply)(host, params["request"])
    result = results.module_result(report, with_diff)
    if report.failures:
        result.update(
            failed=True, msg="\n".join(f"{results.name_of(row)}: {row.outcome.detail}" for row in report.failures)
        )
    summary = read_summary(host)
    summary["pending"].update(results.waiting(report))
    return {
        **result,
        "summary": summary,
        "not_run": host.not_run,
        "notices": report.warnings + results.unresolved(report),
    }
