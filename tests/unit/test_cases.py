# SPDX-License-Identifier: GPL-3.0-or-later
"""The reference data's small inputs, each laid over its captured machine. The expected results are its README's."""

import shlex
import shutil

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.guests import guest_files
from tests.support.proxmox import Proxmox
from tests.support.site import Site, planner

OUR_ARGUMENTS = "/etc/default/grub.d/zz-epyc.cfg"


@pytest.fixture
def case(shared, machine):
    def lay_out(name, on="qemu-debian12", without=()):
        folder, root = shared / "cases" / name, machine(on)
        if not folder.is_dir():
            pytest.skip(f"the reference data has no case {name}")
        for path in (root / path for path in without):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        site = Site(root)
        for file in (path for path in folder.glob("files/**/*") if path.is_file()):
            site.write(str(file.relative_to(folder / "files")), file.read_text())
        values = yaml.safe_load((folder / "settings.yml").read_text())
        return site, {key.removeprefix("epyc_"): value for key, value in values.items()}

    return lay_out


def refusal(site, settings):
    """`plan` and `site` give the same one, and nothing is written."""
    before = site.tree()
    with pytest.raises(EpycError) as planned:
        site.check_host(**settings)
    with pytest.raises(EpycError) as applied:
        site.site(**settings)
    assert (str(applied.value), site.tree()) == (str(planned.value), before)
    return str(planned.value)


def test_grub_customizer_proxy(case):
    site, settings = case("grub-customizer-proxy")
    site.site(**settings)
    assert "transparent_hugepage=never" in site.read(OUR_ARGUMENTS)


def test_irqbalance_dash_ban(case):
    site, settings = case("irqbalance-dash-ban")
    site.site(**settings)
    assert 'IRQBALANCE_BANNED_CPULIST="2-7"' in site.read("/etc/epyc/irqbalance.env").splitlines()


def test_ivrs_bracket_name(case):
    site, settings = case("ivrs-bracket-name")
    assert site.check_host(**settings).plan["kernel_args"] == ["ivrs_ioapic[4]=00:14.0"]
    assert site.check_host(kernel_args_absent=settings["kernel_args"]).plan["kernel_args"] == []


def test_k3s_reserved_cpus(case):
    site, settings = case("k3s-reserved-cpus", on="rome-2x7742")
    plan = site.plan(**settings)
    assert next(made["value"] for made in plan["decisions"] if made["subject"] == "irq_mode") == "reserved"
    assert "irqaffinity=0-3,64-67,128-131,192-195" in plan["kernel_args"]


def test_kernelopts_fallback(case):
    site, settings = case("kernelopts-fallback", without=["boot/grub"])
    site.site(**settings)
    fallback = next(line for line in site.read("/boot/grub2/grub.cfg").splitlines() if "set kernelopts=" in line)
    assert "transparent_hugepage=never" in fallback


def test_libvirt_expander_bus_node(case):
    message = refusal(*case("libvirt-expander-bus-node", on="rome-2x7742"))
    assert "gpu would have the NUMA cells 0, and its pcie-expander-bus 2 names node 1" in message


def test_libvirt_qemu_arg_cpu(case):
    site, settings = case("libvirt-qemu-arg-cpu", on="milan-7443p")
    assert "topoext and cache passthrough do not reach it" in "".join(site.plan(**settings)["guests"][0]["warnings"])


def pages_by_node(plan):
    return {int(node): count for pool in plan["hugepages"] for node, count in pool["nodes"].items() if count}


@pytest.mark.parametrize(("name", "pages"), [("duplicate-names", {0: 16, 1: 8}), ("pages-by-socket", {0: 60, 1: 8})])
def test_proxmox_pages_of_other_vms(case, name, pages):
    site, settings = case(f"proxmox-{name}", on="rome-2x7742")
    assert pages_by_node(site.plan(**settings)) == pages


def test_proxmox_vmid_other_name(case):
    site, settings = case("proxmox-vmid-other-name", on="rome-2x7742")
    plan = site.plan(**settings)
    assert (plan["guests"][0]["cpus"], pages_by_node(plan)) == ("4-7,132-135", {0: 8})


@pytest.mark.parametrize(
    ("name", "on", "words", "pages"),
    [
        ("stale-numa1", "rome-2x7742", "--delete numa1 ", 8),
        ("hostnode-past-9", "turin-2x9845-l3numa", "only a one-digit hostnodes", 0),
    ],
)
def test_proxmox_scripts_leave_a_vm_that_starts(case, name, on, words, pages):
    site, settings = case(f"proxmox-{name}", on=on)
    script, host = guest_files(planner(site.facts(), **settings))["proxmox.sh"], Proxmox(site.root)
    assert words in script
    host.qm(101).set(*shlex.split(script, comments=True)[5:])
    assert sum(host.start(101).values()) == pages


def test_kernelstub(case):
    assert "kernelstub" in refusal(*case("kernelstub", without=["etc/default/grub", "boot/grub"]))


def test_same_cpus_false_conflict(case):
    site, settings = case("same-cpus-false-conflict")
    assert site.check_host(**settings).plan["earlier_tuning"] == []
    site.site(**settings)
    assert "irqaffinity=0-1" in site.read(OUR_ARGUMENTS)
    assert not site.site(**settings).changed


def test_sysctl_count_under_1g_default(case):
    said = refusal(*case("sysctl-count-under-1g-default", "rome-2x7742"))
    assert "/etc/sysctl.d/80-dataplane.conf has `vm.nr_hugepages = 1024`" in said
    assert "1024 GiB" in said


def test_tuned_params_in_grub_cfg(case):
    causes = refusal(*case("tuned-params-in-grub-cfg")).splitlines()
    for theirs in ("isolcpus=6-7", "hugepages=100"):
        assert [cause for cause in causes if theirs in cause and "epyc_tuned: takeover" in cause]
