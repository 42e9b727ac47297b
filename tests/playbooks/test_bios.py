# SPDX-License-Identifier: GPL-3.0-or-later
"""The real playbooks `bios` and `reboot` against loopback BMCs."""

import base64
import json
import re
from contextlib import closing

from tests.support.bmc import PASSWORD, USERNAME, ami, dell, hpe
from tests.support.site import playbook


def variables(bmc, root, **values):
    return {f"epyc_{name}": value for name, value in {**bmc.access, "sysroot": root, **values}.items()}


def changed(run, host):
    return int(re.search(rf"^{host} +: ok=\d+ +changed=(\d+)", run.stdout, re.MULTILINE)[1])


def test_a_change_is_staged_once_and_no_password_shows(simulated, tmp_path):
    root = simulated(ccxs=2, devices=[])
    with closing(dell()) as bmc, closing(hpe()) as other:
        # Its connection is one that could not even be loaded: the role must not need the host.
        esxi = {**variables(bmc, root, profile="hpc", bios_advice=True), "ansible_connection": "winrm"}
        typo = variables(other, root, bios_nps=4, bmc_password="{{ hunter2")
        dry = playbook("ccx.epyc.bios", {"esxi": esxi, "typo": typo}, tmp_path, "--check", "--diff", "-vvv")
        assert changed(dry, "esxi") == 1, dry.stdout + dry.stderr
        assert re.search(r'^\+ +"NumaNodesPerSocket": "4"', dry.stdout, re.MULTILINE)
        assert "epyc_bmc_password: it cannot be evaluated" in dry.stdout
        assert not bmc.writes
        first, second = (playbook("ccx.epyc.bios", {"esxi": esxi}, tmp_path, "--diff", "-vvv") for _ in range(2))
        assert (changed(first, "esxi"), changed(second, "esxi"), len(bmc.writes)) == (1, 0, 1)
        assert '"epyc_reboot_required": true' in second.stdout
        survey = playbook("ccx.epyc.reboot", {"linux": variables(bmc, root)}, tmp_path, "-v")
        assert "NumaNodesPerSocket=4 is staged" in survey.stdout
    logs = "".join(run.stdout + run.stderr for run in (dry, first, second, survey))
    for secret in (PASSWORD[:6], "hunter2", base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()):
        assert secret not in logs


def test_a_later_reboot_knows_of_a_change_that_the_bmc_does_not_show(simulated, tmp_path):
    with closing(ami(pending_missing="always")) as bmc:
        hosts = {"one": variables(bmc, simulated(ccxs=2, devices=[]), bios_attributes={"Nps": "NPS4"})}
        assert changed(playbook("ccx.epyc.bios", hosts, tmp_path), "one") == 1
        survey = playbook("ccx.epyc.reboot", hosts, tmp_path, "-v")
    assert "Nps=NPS4 is staged" in survey.stdout
    assert "does not show pending BIOS values" in " ".join(survey.stderr.split())


def test_the_advice_uses_the_facts_that_the_play_has_gathered(simulated, tmp_path):
    root = simulated(sockets=2, ccxs=4, cores_per_ccx=8, devices=[])
    gather = {"ccx.epyc.topology_facts": {"sysroot": str(root)}}
    play = {"hosts": "all", "gather_facts": False, "pre_tasks": [gather], "roles": ["ccx.epyc.bios"]}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    guests = [{"name": "vm", "vcpus": 2, "memory": "1G"}]
    with closing(hpe()) as bmc:
        del bmc.system["Processors"]
        hosts = {"one": variables(bmc, root, profile="virtualization", bios_advice=True, guests=guests)}
        done = playbook("play.yml", hosts, tmp_path)
    assert bmc.pending == {"NumaMemoryDomainsPerSocket": "FourMemoryDomainsPerSocket"}, done.stdout + done.stderr
