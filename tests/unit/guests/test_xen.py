# SPDX-License-Identifier: GPL-3.0-or-later
"""dom0, with a stand-in for xl. tests/vm/test_xen.py has the real one."""

import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.line import Edit
from ansible_collections.ccx.epyc.plugins.module_utils.boot.xen import find_loader
from ansible_collections.ccx.epyc.plugins.module_utils.change import engine
from ansible_collections.ccx.epyc.plugins.module_utils.cpuset import parse
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.module_utils.topology.xen import complexes_of
from ansible_collections.ccx.epyc.plugins.module_utils.trial_steps import take
from ansible_collections.ccx.epyc.plugins.module_utils.virt import xl
from tests.support.guests import answering, guest, rome, xl_info
from tests.support.live import LiveSysroot
from tests.support.site import Site, plan

# Two sockets of four 3-core CCXs. Xen numbers siblings side by side, and core ids have gaps.
CPUS = [(ccx * 4 + core, socket, socket) for socket in (0, 1) for ccx in range(4) for core in range(3) for _ in "ab"]
XEN = {"profile": "virtualization", "xen": "auto", "install_packages": False}
LINE = "dom0_mem=3072M,max:3072M dom0_max_vcpus=8 cpufreq=xen:performance"


class Machine:
    def __init__(self, root):
        self.answers = {"xl info -n": xl_info(CPUS, [34816, 32768], total_mb=65536)}
        self.pin(["all"] * 48)
        machine = self

        class Dom0(answering(self.answers)):
            def run(self, argv, timeout=600, stdin=""):
                if argv[:3] != ["xl", "vcpu-pin", "0"]:
                    return super().run(argv)
                machine.pins[int(argv[3])] = argv[4]
                return machine.pin(machine.pins)

        self.site = Site(root, Dom0)
        self.site.write("/proc/xen/capabilities", "control_d\n")

    def pin(self, pins, more=""):
        self.pins = pins
        rows = (f"Domain-0      0   {vcpu:3}    1   r--      48.1  {hard} / all\n" for vcpu, hard in enumerate(pins))
        self.answers["xl vcpu-list"] = (
            "Name  ID  VCPU   CPU State   Time(s) Affinity (Hard / Soft)\n" + "".join(rows) + more
        )


@pytest.fixture
def machine(simulated):
    return Machine(simulated(generation="rome", ccxs=1, virtual=True))


def test_the_layout_is_the_machines_and_says_that_l3s_are_inferred(machine):
    facts = machine.site.facts()
    assert [(node["cpus"], node["memory_mb"]) for node in facts["nodes"]] == [("0-23", 32768), ("24-47", 32768)]
    assert [ccx["cpus"] for ccx in facts["ccxs"]] == [f"{first}-{first + 5}" for first in range(0, 48, 6)]
    assert (facts["cores"][1]["cpus"], facts["devices"][0]["node"], facts["nps"]) == ("2-3", 1, 1)
    assert any("L3 sharing is inferred" in note for note in facts["notes"])


@pytest.mark.parametrize(
    "name", ["naples-2x7451", "rome-2x7402", "milan-7443p", "genoa-9354p", "genoa-2x9354", "turin-2x9555-nps4-gpu"]
)
def test_core_ids_give_the_true_l3s_of_real_machines(machine_tree, machine_facts, name):
    facts, tree = machine_facts(name), Sysroot(str(machine_tree(name)))
    cpus = {
        cpu: xl.Cpu(int(tree.value(f"/sys/devices/system/cpu/cpu{cpu}/topology/core_id")), ccx["socket"], ccx["node"])
        for ccx in facts["ccxs"]
        for cpu in parse(ccx["cpus"])
    }
    inferred = complexes_of(xl.Info({}, cpus, {}, {}), facts["cpu"], [])
    assert [ccx.cpus for ccx in inferred] == [parse(ccx["cpus"]) for ccx in facts["ccxs"]]


def test_site_sets_xens_line_pins_dom0_and_reverts(machine):
    site = machine.site
    before = site.tree()
    run = site.site(**XEN)
    script = "for file in etc/default/grub etc/default/grub.d/*.cfg; do . ./$file; done; echo $GRUB_CMDLINE_XEN_DEFAULT"
    assert subprocess.check_output(["sh", "-c", script], cwd=site.root, text=True).strip() == LINE
    assert {"dom0_mem", "dom0_max_vcpus", "cpufreq"} <= run.pending.keys()
    assert machine.pins == ["0-3,24-27"] * 48
    assert not site.site(**XEN).changed
    site.revert()
    assert machine.pins == ["all"] * 48
    assert site.tree() == before


def test_no_trial_is_promised_for_xens_line_and_none_is_needed_once_it_runs(machine):
    def obstacle():
        return take(machine.site.open_host(str(machine.site.root)), {"step": "inspect"})["obstacle"]

    machine.site.role("kernel_cmdline", xen={"dom0_memory": "4G"})
    assert "boots Xen" in obstacle()
    machine.answers["xl info -n"] = xl_info(CPUS, [34816, 32768], "placeholder dom0_mem=4096M,max:4096M", 65536)
    assert obstacle() is None


def test_after_the_boot_each_vcpu_of_dom0_has_its_cpu_and_nothing_waits(machine):
    machine.site.site(**XEN)
    machine.answers["xl info -n"] = xl_info(CPUS, [34816, 32768], f"placeholder {LINE}", 65536)
    machine.pin(["all"] * 8)
    machine.site.write("/sys/devices/system/cpu/online", "0\n")
    engine.restore(machine.site.open_host(str(machine.site.root)), "guests")
    assert machine.pins == ["0", "1", "2", "3", "24", "25", "26", "27"]
    assert "dom0_mem" not in machine.site.facts()["state"]["pending"]


def test_no_machine_cpu_number_reaches_dom0s_kernel(machine):
    planned = machine.site.plan(**{**XEN, "profile": "latency"}, hugepages=[{"size": "1G", "total": "8G"}])
    assert planned["kernel_args"] == ["transparent_hugepage=never", "numa_balancing=disable"]
    roles = {outcome["role"] for outcome in machine.site.site(**{**XEN, "profile": "latency"}).outcomes}
    assert not roles & {"irq_affinity", "reserved_cores"}


def test_guests_get_xl_settings_beside_other_pinned_domains(machine):
    machine.answers["xl list"] = "Name  ID   Mem VCPUs\tState\tTime(s)\nold one     3  1024     1     -b----      2.0\n"
    machine.pin(machine.pins, "old one       3     0    -   --p       0.0  7 / all\n")
    machine.site.site(**XEN, guests=[guest(vcpus=6, near=0), guest("wide", 4, "40G")])
    settings = {}
    exec(machine.site.read("/etc/xen/epyc/db.cfg"), settings)
    assert (settings["cpus"], settings["memory"]) == (["12", "13", "14", "15", "16", "17"], 4096)
    wide = machine.site.read("/etc/xen/epyc/wide.cfg")
    exec(wide, settings)
    assert "vnuma" not in settings
    exec(wide[wide.index("# vnuma") :].replace("# ", ""), settings)
    assert settings["vnuma"][1] == ["pnode=1", "size=20480", "vcpus=2-3", "vdistances=32,10"]


def test_guests_are_not_placed_on_dom0s_own_vcpus(machine):
    del machine.answers["xl info -n"]
    with pytest.raises(EpycError, match="gave no layout"):
        machine.site.plan(guests=[guest(vcpus=2)])


def test_suse_gets_the_line_in_its_own_file(simulated):
    site = Site(simulated())
    site.write("/boot/grub2/grub.cfg", "### BEGIN /etc/grub.d/00_header ###\n")
    site.write("/etc/default/grub", 'GRUB_CMDLINE_LINUX=""\nGRUB_CMDLINE_XEN_DEFAULT="vga=gfx-1024x768x16"\n')
    before = site.tree()
    site.role("kernel_cmdline", xen={"dom0_memory": "4G"}, max_cstate=1)
    assert '_XEN_DEFAULT="vga=gfx-1024x768x16 dom0_mem=4096M,max:4096M max_cstate=1"' in site.read("/etc/default/grub")
    site.revert()
    assert site.tree() == before


@pytest.mark.parametrize("value", [False, "none", "no"])
def test_a_host_can_opt_out_of_its_groups_xen(value):
    planned = plan(rome(), profile="virtualization", xen=value, guests=[guest()])
    assert planned["xen"] is None
    assert planned == plan(rome(), profile="virtualization", xen="absent", guests=[guest()])


def test_dom0_can_be_confined_to_nodes():
    assert plan(rome(), reserved="auto", xen={"dom0_nodes": 1, "dom0_memory": "8G"})["xen"] == {
        "args": ["dom0_mem=8192M,max:8192M", "dom0_max_vcpus=8", "dom0_nodes=1"],
        "dom0_cpus": "64-67,192-195",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"xen": {"dom0_nodes": [2]}}, "nodes with CPUs and memory are 0-1"),
        ({"xen": {"dom0_vcpus": 17}, "reserved": "auto"}, "at most 16 fit"),
        ({"xen": {"dom0_pinned": True}}, "set epyc_reserved"),
        ({"xen": {"dom0_memory": "12M"}}, "at least 512M"),
        ({"xen": {"dom0_memory": "1T"}}, "at most"),
        ({"xen": "auto", "governor": "schedutil"}, "Xen has no governor schedutil"),
    ],
)
def test_a_bad_dom0_is_refused(settings, message):
    with pytest.raises(EpycError, match=message):
        plan(rome(), **settings)


MENU = """if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="DEFAULT"
fi
menuentry 'Linux' {
	linux /boot/vmlinuz ro
}
menuentry 'Linux, with Xen hypervisor' {
	multiboot2 /boot/xen.gz placeholder ${xen_rm_opts}
	module2 /boot/vmlinuz placeholder ro
}
"""


def test_xen_must_be_grubs_default(simulated):
    site, edit = Site(simulated()), Edit(("dom0_max_vcpus=2",))
    host = LiveSysroot(str(site.root))
    site.write("/boot/grub/grub.cfg", MENU.replace("DEFAULT", "Linux, with Xen hypervisor"))
    assert find_loader(host, "grub").update_for(edit, {}).lines[0].args == ["dom0_max_vcpus=2"]
    assert not find_loader(host, "grub").obstacles()
    site.write("/boot/grub/grub.cfg", MENU.replace("DEFAULT", "0"))
    [obstacle] = find_loader(host, "grub").obstacles()
    assert "'Linux', does not boot Xen" in obstacle
