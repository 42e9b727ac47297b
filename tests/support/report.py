# SPDX-License-Identifier: GPL-3.0-or-later
"""Audits in process, and fleets of hosts that exist only as their JSON files."""

from ansible_collections.ccx.epyc.plugins.module_utils.audit.readings import read_for_audit
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.audit import audit, examine
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.fleet import read_fleet
from tests.support.site import planner, settings, through_json

RUN = "this run"
NOTHING_READ = {
    "slots": None,
    "links": [],
    "redirecting": [],
    "counters": {"uptime_s": None, "vmstat": {}, "foreign": {}},
    "scaling": [],
    "irqs": {},
    "guest_cpus": {},
    "init_cpus": None,
    "ineffective_args": {},
    "vulnerable": [],
    "latency_holders": "",
}


def audited(site, **values):
    def call(module, args):
        if module == "audit":
            return through_json(read_for_audit(Sysroot(str(site.root))))
        return site.target().call(module, **args)

    return audit(call, str(site.root), lambda: settings(**values))


def evidence(site, **values):
    """Each finding's evidence, by its id."""
    done, found = audited(site, **values), {}
    assert not done.error
    for finding in done.findings:
        assert finding.evidence and finding.cost and finding.mend
        found[finding.id] = "\n".join(filter(None, [found.get(finding.id), finding.evidence]))
    return found


def examined(topology, readings=None, **values):
    return examine(planner(topology, **values), {**NOTHING_READ, **(readings or {})})


def fleet_of(folder, audits):
    for name, done in audits.items():
        done.save(folder, name, RUN)
    return read_fleet(folder, audits, audits, RUN)


def start_guest(site, name, vcpu_cpus):
    """A QEMU process whose vCPU threads are pinned to these CPUs."""
    pid = 1000 * (1 + len(list(site.root.glob("proc/*/task"))))
    site.write(f"/proc/{pid}/comm", "qemu-system-x86\n")
    site.write(f"/proc/{pid}/cmdline", f"qemu-system-x86_64\0-name\0guest={name}\0")
    for number, cpu in enumerate(vcpu_cpus):
        site.write(f"/proc/{pid}/task/{pid + number + 1}/comm", f"CPU {number}/KVM\n")
        site.write(f"/proc/{pid}/task/{pid + number + 1}/status", f"Cpus_allowed_list:\t{cpu}\n")
