# SPDX-License-Identifier: GPL-3.0-or-later
"""BMCs that do not show what is pending: staging on them, and what a reboot then knows."""

from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import staged
from tests.support.bios import refusal, run, stages_once
from tests.support.bmc import PASSWORD, ami, dell, supermicro
from tests.support.site import settings

NPS4 = {"bios_attributes": {"Nps": "NPS4"}}
SYSTEM = "/redfish/v1/Systems/System.Embedded.1"


def at_reboot(bmc, **values):
    """What is staged, and the warnings."""
    warnings = []
    return staged(settings(**{**bmc.access, **values}), warn=warnings.append), "\n".join(warnings)


def records(bmc):
    return list(Path(bmc.access["bios_record_dir"]).iterdir())


@pytest.mark.parametrize("missing", ["never", "while empty", "always"])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_change_is_staged_and_known_wherever_the_pending_values_are(serve, missing, is_named):
    bmc = serve(ami(pending_missing=missing))
    if not is_named:
        del bmc.bios["@Redfish.Settings"]
    assert at_reboot(bmc, **NPS4)[0] is None
    assert run(bmc, check=True, **NPS4)["changed"]
    assert not (bmc.writes or records(bmc))
    first, second = run(bmc, **NPS4), run(bmc, **NPS4)
    assert (first["changed"], second["changed"], second["reboot_required"]) == (True, False, True)
    assert ("none is read back" in str(first["notices"])) == (missing == "always")
    assert bmc.pending == {"Nps": "NPS4"}
    assert PASSWORD[:6] not in records(bmc)[0].read_text()
    assert at_reboot(bmc, **NPS4)[0] == ("Nps=NPS4", True)
    bmc.restart_machine()
    assert at_reboot(bmc, **NPS4)[0] is None
    assert not records(bmc)
    assert not run(bmc, **NPS4)["reboot_required"]


def test_a_bmc_without_any_place_for_pending_values_is_an_error(serve):
    bmc = serve(ami())
    del bmc.bios["@Redfish.Settings"]
    bmc.fail(bmc.pending_path, 404)
    assert "/Bios/SD: HTTP 404" in refusal(bmc, **NPS4)
    assert at_reboot(bmc, **NPS4)[0] is None


def test_supermicros_pending_values_may_be_absent_while_there_are_none(serve):
    bmc = serve(supermicro())
    bmc.habits.pending_missing = "while empty"
    assert at_reboot(bmc) == (None, "")
    stages_once(bmc, {"NUMANodesPerSocket_703E": "NPS2"}, bios_nps=2)


def test_unshown_values_are_kept_sent_again_and_cancelled(serve):
    bmc = serve(ami(pending_missing="always", replaces_pending=True))
    run(bmc, **NPS4)
    run(bmc, bios_attributes={"Smt": False})
    bmc.pending.clear()
    assert not run(bmc, **NPS4)["changed"]
    assert bmc.pending == {"Nps": "NPS4", "Smt": "Disable"}
    assert run(bmc, bios_attributes={"Nps": "NPS1"})["changed"]
    found, warning = at_reboot(bmc)
    assert found == ("Smt=Disable", True)
    assert f"Smt=Disable is taken to be staged, as {records(bmc)[0]} says" in warning
    bmc.restart_machine()
    assert bmc.current == {"Nps": "NPS1", "Smt": "Disable"}


@pytest.mark.parametrize("missing", ["never", "while empty"])
def test_the_bmc_overrules_the_record_where_it_can_tell(serve, missing):
    bmc = serve(ami(pending_missing=missing))
    run(bmc, **NPS4)
    bmc.pending.clear()
    assert run(bmc, check=True, **NPS4)["changed"]
    assert at_reboot(bmc, **NPS4)[0] is None
    assert not records(bmc)


FAULTS = [(403, b""), (404, b""), (500, b""), (503, b""), (200, b"<html>"), (200, b'{"Attributes": 7}')]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("path", ["/redfish/v1/Systems", SYSTEM, f"{SYSTEM}/Bios", f"{SYSTEM}/Bios/Settings"])
def test_no_fault_stops_a_reboot_that_has_nothing_staged(serve, path, fault):
    bmc = serve(dell())
    bmc.fail(path, *fault)
    found, warning = at_reboot(bmc, bios_nps=4)
    assert found is None
    assert "no change is taken to be staged" in warning


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"bios_smt": False}, ("LogicalProc=Disabled", True)), ({"bios_iommu": False}, ("IommuSupport=Disabled", False))],
)
@pytest.mark.parametrize("resource", ["pending_path", "jobs_path"])
def test_a_staged_change_outlasts_a_fault(serve, resource, change, expected):
    bmc = serve(dell())
    run(bmc, **change)
    bmc.fail(getattr(bmc, resource), 500)
    found, warning = at_reboot(bmc)
    assert found == expected
    assert "HTTP 500" in warning


def test_a_staged_change_outlasts_a_resource_that_vanishes(serve):
    """Unlike one that was also absent before the change."""
    bmc = serve(dell())
    run(bmc, bios_nps=4)
    bmc.habits.pending_missing = "always"
    assert at_reboot(bmc)[0] == at_reboot(bmc)[0] == ("NumaNodesPerSocket=4", True)


def test_a_staged_change_stops_a_reboot_that_could_not_be_checked(serve):
    bmc = serve(dell())
    run(bmc, bios_nps=4)
    bmc.fail(bmc.bios_path, 500)
    with pytest.raises(EpycError, match=rf"NumaNodesPerSocket=4 was staged.*HTTP 500.*delete {records(bmc)[0]}"):
        at_reboot(bmc)
    records(bmc)[0].unlink()
    assert at_reboot(bmc)[0] is None


@pytest.mark.parametrize("path", ["/redfish/v1", SYSTEM, f"{SYSTEM}/Bios/Settings"])
def test_a_refused_account_is_no_quirk(serve, path):
    bmc = serve(dell())
    bmc.fail(path, 401)
    with pytest.raises(EpycError, match="check epyc_bmc_username"):
        at_reboot(bmc)
    assert bmc.requests[-1][1].rstrip("/") == path


def test_nor_is_a_wrong_system_or_address(serve):
    bmc = serve(dell())
    with pytest.raises(EpycError, match="set epyc_bmc_system"):
        at_reboot(bmc, bmc_system="2")
    bmc.fail("/redfish/v1", 200, b"<html>")
    with pytest.raises(EpycError, match=r"is this a Redfish BMC.*-e epyc_bmc_address=$"):
        at_reboot(bmc)
    assert at_reboot(bmc, bmc_address="") == (None, "")


@pytest.mark.parametrize("text", ["", "[]", '{"attributes": {"Nps": []}, "absent_means_empty": false}'])
def test_a_damaged_record_matters_only_where_it_is_needed(serve, text):
    bmc = serve(ami(pending_missing="always"))
    run(bmc, **NPS4)
    records(bmc)[0].write_text(text)
    with pytest.raises(EpycError, match=r"cannot be read .*; delete it"):
        at_reboot(bmc)
    bmc.habits.pending_missing = "never"
    assert at_reboot(bmc, **NPS4) == (("Nps=NPS4", True), "")


def test_a_record_that_cannot_be_written_does_not_fail_the_run(serve, tmp_path):
    bmc = serve(dell())
    (tmp_path / "file").touch()
    bmc.access["bios_record_dir"] = str(tmp_path / "file/records")
    assert "check epyc_bios_record_dir" in run(bmc, bios_nps=4)["notices"][0]
    assert at_reboot(bmc) == (("NumaNodesPerSocket=4", True), "")
