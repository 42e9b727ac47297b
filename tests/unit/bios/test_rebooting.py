# SPDX-License-Identifier: GPL-3.0-or-later
"""A staged change and the playbook `reboot`, on a simulated host whose BIOS follows its loopback BMC."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import staged
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.bmc import dell
from tests.support.rebooting import PANIC, GrubHost
from tests.support.site import settings

PAGES = {"hugepages": [{"size": "2M", "total": "1536M"}]}
TUNING = {**PAGES, "reserved": {"per": "socket", "cores": 1}, "isolation": ["rcu_nocbs"], "kernel_args": ["loglevel=6"]}
BOUND = ("hugepages=", "irqaffinity=", "rcu_nocbs=")


class Server(GrubHost):
    obeys = True

    def power_cycle(self, _seconds=None):
        if self.obeys:
            self.bmc.restart_machine()
        now = self.bmc.current
        self.bios = {"nps": int(now["NumaNodesPerSocket"]), "smt": now["LogicalProc"] == "Enabled"}
        super().power_cycle()

    def procedure(self, asked=True, **values):
        procedure = super().procedure(asked, **values)
        procedure.firmware, procedure.for_firmware = lambda: staged(settings(**self.bmc.access)), True
        return procedure

    def stage(self, **values):
        stage(settings(**self.bmc.access, **values))
        self.boots.clear()


@pytest.fixture
def server(simulated, serve):
    server = Server(simulated(ccxs=4, cores_per_ccx=1, nps=2, devices=[]))
    server.bmc = serve(dell())
    server.bmc.current["NumaNodesPerSocket"] = "2"
    return server


def bound(line):
    return [word for word in line.split() if word.startswith(BOUND)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"bios_nps": 4}, ["hugepages=1:256,2:256,3:256", "rcu_nocbs=1-3,5-7", "irqaffinity=0,4"]),
        ({"bios_smt": False}, ["hugepages=0:384,1:384", "rcu_nocbs=1-3", "irqaffinity=0"]),
    ],
)
def test_no_boot_has_the_old_layouts_arguments(server, change, expected):
    server.site_and_reboot(**TUNING)
    assert bound(server.running_line()) == ["hugepages=0:384,1:384", "rcu_nocbs=1-3,5-7", "irqaffinity=0,4"]
    server.stage(**change)
    assert "BIOS" in server.reboot(**TUNING)["reasons"]
    assert list(map(bound, server.boots)) == [[], expected]
    assert all("loglevel=6" in line for line in server.boots)
    assert bound(server.default_line()) == bound(server.running_line())
    assert not server.reboot(**TUNING)["changed"]


def test_a_line_with_nothing_else_on_it_comes_back_too(server):
    server.site_and_reboot(**PAGES)
    server.stage(bios_nps=1)
    server.reboot(**PAGES)
    assert bound(server.boots[0]) == []
    assert bound(server.default_line()) == ["hugepages=768"]


def test_the_fallback_line_lacks_them_as_well(server):
    server.site_and_reboot(**TUNING)
    server.stage(bios_nps=1)
    doomed = {**TUNING, "kernel_args": [PANIC]}
    server.role("kernel_cmdline", **doomed)
    with pytest.raises(EpycError, match="fell back"):
        server.reboot(**doomed)
    assert list(map(bound, server.boots)) == [[], []]
    assert "loglevel=6" in server.running_line()


def test_a_change_that_keeps_the_layout_takes_one_boot(server):
    server.site_and_reboot(**TUNING)
    line = bound(server.running_line())
    server.stage(bios_iommu=False)
    server.reboot(**TUNING)
    assert list(map(bound, server.boots)) == [line]
    assert server.bmc.current["IommuSupport"] == "Disabled"


def test_an_untuned_host_is_rebooted_for_its_bios(server):
    server.stage(bios_nps=4)
    assert server.reboot()["rebooted"]
    assert server.facts()["nps"] == 4


def test_a_run_without_the_tuning_settings_is_refused(server):
    server.site_and_reboot(**TUNING)
    server.stage(bios_nps=1)
    before = server.disk()
    with pytest.raises(EpycError, match="give this run the settings that site had"):
        server.reboot()
    assert not server.boots
    assert server.disk() == before


@pytest.mark.parametrize(("resource", "status"), [("bios_path", 403), ("pending_path", 404), ("pending_path", 500)])
def test_a_bmc_that_cannot_tell_does_not_stop_a_reboot(server, resource, status):
    server.bmc.fail(getattr(server.bmc, resource), status)
    assert server.site_and_reboot(**TUNING)["rebooted"]
    assert len(server.boots) == 1
    assert bound(server.default_line())
    assert not server.reboot(**TUNING)["changed"]


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_change_that_the_bmc_cannot_show_is_prepared_for(server, from_the_start):
    server.site_and_reboot(**TUNING)
    server.bmc.habits.pending_missing = "always" if from_the_start else "never"
    server.bmc.habits.if_match = "etag or *"
    server.stage(bios_nps=1)
    server.bmc.fail(server.bmc.pending_path, 404 if from_the_start else 500)
    assert "BIOS" in server.reboot(**TUNING)["reasons"]
    assert list(map(bool, map(bound, server.boots))) == [False, True]
    assert server.facts()["nps"] == 1
    assert not server.reboot(**TUNING)["changed"]


def test_a_bios_that_did_not_take_the_change_stops_the_rollout(server):
    server.site_and_reboot(**TUNING)
    server.stage(bios_nps=1)
    server.obeys = False
    with pytest.raises(EpycError, match="the BIOS did not apply NumaNodesPerSocket=1"):
        server.reboot(**TUNING)
    assert bound(server.default_line()) == []
