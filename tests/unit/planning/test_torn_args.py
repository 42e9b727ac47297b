# SPDX-License-Identifier: GPL-3.0-or-later
"""Arguments that YAML or a space tore apart. The whole ones are forms of the kernel's kernel-parameters.txt."""

import re

import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.site import plan

FACTS = layout()
both = pytest.mark.parametrize("setting", ["kernel_args", "kernel_args_absent"])
WHOLE = [
    "isolcpus=nohz,domain,1,3",
    "isolcpus=managed_irq,domain,2-7",
    "nohz_full=1,N",
    "console=ttyS0,115200n8",
    "earlyprintk=serial,ttyS0,115200,keep",
    "pci=realloc,assign-busses",
    "pci=realloc,hpiosize=0",
    "crashkernel=256M,high",
    "crashkernel=1G-4G:192M,4G-64G:256M",
    "vfio-pci.ids=10de:1b80,abcd:10f0",
    "video=efifb:off,vesafb:off",
    "amd_iommu=pgtbl_v2,force_isolation",
]
AMBIGUOUS = ["mitigations=auto,nosmt", "mds=full,nosmt", "modprobe.blacklist=a,b", "module_blacklist=nvidia,nouveau"]


@both
@pytest.mark.parametrize("arg", WHOLE + AMBIGUOUS)
@pytest.mark.parametrize("form", ["[{}]", "[ro, {}, quiet]"])
def test_what_yaml_tore_apart_is_refused_with_the_whole(setting, arg, form):
    with pytest.raises(EpycError, match=f"epyc_{setting} .*write '{re.escape(arg)}' in quotes"):
        plan(FACTS, **{setting: yaml.safe_load(form.format(arg))})
    plan(FACTS, **{setting: yaml.safe_load(form.format(repr(arg)))})


@both
@pytest.mark.parametrize("arg", WHOLE)
@pytest.mark.parametrize("gap", [" ", ", "])
def test_what_a_space_tore_apart_is_refused_with_the_whole(setting, arg, gap):
    with pytest.raises(EpycError, match=f"write '{re.escape(arg)}' in quotes"):
        plan(FACTS, **{setting: arg.replace(",", gap)})


@both
def test_a_space_after_the_equals_sign(setting):
    with pytest.raises(EpycError, match="write 'idle=poll' in quotes"):
        plan(FACTS, **{setting: "idle= poll"})


@both
@pytest.mark.parametrize("typed", ["[1]", "[quiet, 3]", "[2-7, quiet]", "quiet 1 splash"])
def test_a_lone_number_is_refused_anywhere(setting, typed):
    with pytest.raises(EpycError, match=r"on its own.*systemd\.unit="):
        plan(FACTS, **{setting: yaml.safe_load(typed)})


@pytest.mark.parametrize("runlevel", ["single", "s", "S", "rescue", "emergency"])
def test_a_named_runlevel_can_only_be_taken_away(runlevel):
    with pytest.raises(EpycError, match="a runlevel"):
        plan(FACTS, kernel_args=["quiet", runlevel])
    plan(FACTS, kernel_args_absent=["quiet", runlevel])


@pytest.mark.parametrize("arg", AMBIGUOUS)
def test_the_refusal_of_what_may_be_meant_gives_a_form_that_passes(arg):
    with pytest.raises(EpycError) as caught:
        plan(FACTS, kernel_args=arg.split(","))
    entry = re.search("For two, write '(.*)' as one entry", str(caught.value))[1]
    assert plan(FACTS, kernel_args=[entry])["kernel_args"] == arg.split(",")


@both
@pytest.mark.parametrize(
    "typed",
    [
        "[iommu=pt, nosmt]",
        "[iommu=pt, quiet, our_own_flag]",
        "[iommu=pt, our_own_flag]",
        "[mitigations=off, nosmt]",
        "[pci=realloc, noapic, pcie_aspm=off]",
        "[isolcpus=2-7, nohz=on]",
        "[modprobe.blacklist=nouveau, nomodeset]",
        "[modprobe.blacklist=nouveau, rcu_nocb_poll]",
        "[modprobe.blacklist=nouveau, isolcpus]",
        "[modprobe.blacklist=nouveau, nouveau.modeset]",
        "[modprobe.blacklist=nouveau, site=a]",
        "[console=tty0, 8250.nr_uarts, 3w-9xxx.use_msi=1]",
        "[iommu=pt, 2nd_site=a]",
        "[acpi_osi=, our_own_flag]",
        "acpi_osi= quiet",
    ],
)
def test_lists_of_whole_arguments_pass(setting, typed):
    planned = plan(FACTS, **{setting: yaml.safe_load(typed)})
    assert {"subject": setting, "value": re.sub(r"[][,]", "", typed)}.items() <= planned["decisions"][-1].items()
