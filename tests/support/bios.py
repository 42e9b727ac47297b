# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the role `bios` in this process, against a loopback BMC."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.site import settings


def run(bmc, check=False, **values):
    return stage(settings(**bmc.access, **values), check)


def refusal(bmc, **values):
    with pytest.raises(EpycError) as caught:
        run(bmc, **values)
    assert not bmc.writes
    return str(caught.value)


def stages_once(bmc, expected, **values):
    before = dict(bmc.current)
    dry = run(bmc, check=True, **values)
    assert dry["changed"]
    assert dry["diff"] == {"before": {name: before[name] for name in expected}, "after": expected}
    assert {method for method, _ in bmc.requests} == {"GET"}
    assert run(bmc, **values)["changed"]
    again = run(bmc, **values)
    assert (again["changed"], again["reboot_required"]) == (False, True)
    assert [body["Attributes"] for _, body in bmc.writes] == [expected]
    assert bmc.current == before
    bmc.restart_machine()
    assert bmc.current == {**before, **expected}
    after = run(bmc, **values)
    assert (after["changed"], after["reboot_required"]) == (False, False)
