# SPDX-License-Identifier: GPL-3.0-or-later
"""A host that release 1.0.0 itself has tuned, with every role, is taken over and reverted."""

import json

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils import host_file
from tests.support.guests import domain_xml, guest
from tests.support.releases import RELEASE_1_0, install_release
from tests.support.site import Site, playbook, recap

SETTINGS = {
    "epyc_profile": "latency",
    "epyc_hugepages": "guests",
    "epyc_guests": [guest(vcpus=2, memory="2G")],
    "epyc_irq_rules": [{"driver": "ice", "xps": True}],
    "epyc_workloads": ["openmp", "slurm", "kubelet"],
    "epyc_services": [{"name": "cron", "nodes": 1}],
}


@pytest.mark.parametrize("upgrade", [True, False])
def test_from_release_1_0(simulated, tmp_path, upgrade):
    old = {"ANSIBLE_COLLECTIONS_PATH": str(install_release(RELEASE_1_0, tmp_path / "old"))}
    host = Site(simulated(sockets=2, services=["cron", "irqbalance", "tuned"]))
    host.write("/etc/libvirt/qemu/db.xml", domain_xml("db"))
    host.write("/etc/tuned/post_loaded_profile", "")
    host.write("/etc/systemd/system/user.slice.d/60-epyc.conf", "[Slice]\nAllowedCPUs=0-3\n")
    hosts, original = {"one": {"epyc_sysroot": host.root, **SETTINGS}}, host.tree()
    assert recap(playbook("ccx.epyc.site", hosts, tmp_path, env=old), "one")["changed"] == 7
    assert (host.root / "usr/local/lib/epyc/epyc.pyz").exists()
    path = tmp_path / "epyc-report/one.json"
    stored = json.loads(path.read_text())
    assert host_file.read(path) == stored

    if upgrade:
        assert recap(playbook("ccx.epyc.site", hosts, tmp_path), "one")["failed"] == 0
        assert [str(path.relative_to(host.root)) for path in (host.root / "usr").rglob("*epyc*")] == [
            "usr/local/bin/epyc-run"
        ]
        assert not [path for path, (_, body) in host.tree().items() if body and "/usr/local/lib/epyc" in str(body)]
        plan = json.loads(path.read_text())["plan"]
        for one in (plan, stored["plan"]):
            one["decisions"] = {made["subject"]: made["value"] for made in one["decisions"]}
        # The profile has gained these.
        del plan["decisions"]["ksm"], plan["decisions"]["sysctl"]
        assert {key: plan[key] for key in stored["plan"]} == stored["plan"]
        assert recap(playbook("ccx.epyc.site", hosts, tmp_path), "one")["changed"] == 0
        assert playbook("ccx.epyc.verify", hosts, tmp_path).returncode == 0
    assert "[WARNING]" not in playbook("ccx.epyc.revert", hosts, tmp_path).stderr
    assert host.tree() == original
