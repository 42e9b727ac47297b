# SPDX-License-Identifier: GPL-3.0-or-later
"""What the module `ccx.epyc.change` does, apart from Ansible."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import metrics, results
from .change import engine
from .errors import EpycError, explain
from .host import Host
from .outcome import FAILED, as_refusal
from .record.own_files import leftovers
from .state.applied import read_summary

if TYPE_CHECKING:
    # Named here so that Ansible ships it: the boot program is packed from these sources.
    from . import cli as cli

Result = dict[str, Any]


def change(host: Host, params: dict[str, Any], check_mode: bool, with_diff: bool) -> Result:
    if params.get("boot_id") not in (None, host.boot_id()):
        return {"changed": False, "rebooted_since": True}
    if params.get("verify"):
        return _verify(host, params, None if check_mode else params.get("textfile"))
    if params.get("in_turn"):
        reports = engine.check_in_turn(host, params["request"])
        roles = {role: {**_result(report, with_diff), "settled": report.is_settled} for role, report in reports.items()}
        return {"changed": False, "roles": roles}
    report = (engine.check if check_mode else engine.apply)(host, params["request"])
    report.not_run, summary = host.not_run, read_summary(host)
    if not (summary["applied"] or check_mode):
        report.left += [f"{path} is not in the record; remove it by hand" for path in leftovers(host)]
    result = _result(report, with_diff)
    summary["pending"].update(result.pop("waiting"))
    return {**result, "summary": summary}


def _result(report: engine.Report, with_diff: bool) -> Result:
    result = results.module_result(report, with_diff)
    if report.failures:
        causes = (as_refusal(outcome) for outcome in result["outcomes"] if outcome["status"] == FAILED)
        result.update(failed=True, msg="\n".join(causes))
    notices = report.warnings + results.unresolved(report) + [f"not undone: {cause}" for cause in report.left]
    return {
        **result,
        "notices": notices,
        "left": report.left,
        "not_run": report.not_run,
        "waiting": results.waiting(report),
    }


def _verify(host: Host, params: dict[str, Any], textfile: str | None) -> Result:
    """A host that cannot be planned or checked must not keep the metrics of the last good run."""
    failure = params.get("refusal") or ""
    try:
        report = engine.verify(host, params["request"])
    except (EpycError, OSError) as error:
        report, failure = engine.Report([]), failure or explain(error)
    result = {**results.module_result(report), "changed": False, "notices": report.warnings}
    if failure:
        result["outcomes"].append(results.unchecked(failure))
    if textfile:
        metrics.write(host, textfile, result["outcomes"], failed=bool(failure))
    return {**result, "failed": True, "msg": failure} if failure else result
