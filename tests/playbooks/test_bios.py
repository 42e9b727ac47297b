# SPDX-License-Identifier: GPL-3.0-or-later
"""The real playbooks `bios` and `reboot` against loopback BMCs."""

import base64
import re
from contextlib import closing

from tests.support.bmc import PASSWORD, USERNAME, dell, hpe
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
