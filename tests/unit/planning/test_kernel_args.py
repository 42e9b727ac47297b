import pytest
import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.layouts import layout
from tests.support.site import plan

MILAN = layout(ccxs=8, cores_per_ccx=8)


def args(facts=MILAN, **values):
    return plan(facts, **values)["kernel_args"]


def test_nothing_is_planned_without_profile_or_settings():
    planned = plan(MILAN)
    assert (planned["kernel_args"], planned["hugepages"], planned["decisions"]) == ([], [], [])


def test_latency():
    assert args(profile="latency") == [
        "transparent_hugepage=never",
        "numa_balancing=disable",
        "nohz_full=8-63,72-127",
        "rcu_nocbs=8-63,72-127",
        "isolcpus=managed_irq,8-63,72-127",
        "irqaffinity=0-7,64-71",
    ]


def test_settings():
    found = args(mitigations=False, max_cstate="1", amd_pstate="passive", numa_balancing="yes")
    assert found == ["numa_balancing=enable", "mitigations=off", "processor.max_cstate=1", "amd_pstate=passive"]


@pytest.mark.parametrize("keyword", ["unmanaged", "absent"])
def test_a_keyword_overrides_the_profile(keyword):
    assert args(profile="database", thp=keyword) == ["numa_balancing=disable"]


def test_amd_pstate_is_left_out_in_a_guest():
    assert args(layout(virtual=True), amd_pstate="active") == []


def test_isolation_needs_reserved_cores():
    with pytest.raises(EpycError, match="set epyc_reserved"):
        args(isolation=["nohz_full"])
    assert args(profile="latency", reserved="none") == ["transparent_hugepage=never", "numa_balancing=disable"]


@pytest.mark.parametrize(
    "given",
    [
        ["console=tty0", "nmi_watchdog=0", "console=ttyS0,115200", 'acpi_osi="Windows 2020"'],
        'console=tty0  nmi_watchdog=0\tconsole=ttyS0,115200 acpi_osi="Windows 2020"\n',
        ["console=tty0 nmi_watchdog=0", "console=ttyS0,115200", "acpi_osi=“Windows 2020”", "nmi_watchdog=0"],
    ],
)
def test_free_arguments_keep_their_order(given):
    assert args(kernel_args=given) == [
        "console=tty0",
        "nmi_watchdog=0",
        "console=ttyS0,115200",
        'acpi_osi="Windows 2020"',
    ]


@pytest.mark.parametrize(
    ("arg", "right"),
    [
        ("transparent_hugepages=never", "write transparent_hugepage=never"),
        ("transparent_hugepage=disable", "write transparent_hugepage=never"),
        ("transparent-hugepage=Never", "write transparent_hugepage=never"),
        ("transparent_hugepage=sometimes", "takes never, always, madvise"),
        ("numa_balancing=0", "write numa_balancing=disable"),
        ("numa_balancing=1", "write numa_balancing=enable"),
        ("hugepagesize=1G", "write hugepagesz=1G"),
        ("amd_iommu=on", "no such option"),
    ],
)
def test_arguments_that_the_kernel_ignores_get_the_right_spelling(arg, right):
    with pytest.raises(EpycError, match=right):
        args(kernel_args=[arg])


@pytest.mark.parametrize("setting", ["kernel_args", "kernel_args_absent"])
@pytest.mark.parametrize(
    "arg",
    [
        "a=$(reboot)",
        "a=`id`",
        "a;b",
        "a\nb",
        'a="$x"',
        "a='b'",
        "a=b\\",
        "a=#",
        "a={b}",
        "a&",
        'a="b',
        "--",
        "root=/dev/x",
        "rd.break",
    ],
)
def test_arguments_that_could_be_evaluated_or_lose_the_disks_are_refused(setting, arg):
    with pytest.raises(EpycError, match=f"epyc_{setting}"):
        args(**{setting: [arg]})


def test_contradictions_are_refused():
    with pytest.raises(EpycError, match="set epyc_thp instead"):
        args(profile="hpc", kernel_args=["transparent_hugepage=never"])
    with pytest.raises(EpycError, match="epyc_kernel_args or the profile adds quiet"):
        args(kernel_args=["quiet"], kernel_args_absent=["quiet"])
    assert args(thp="never", kernel_args=["transparent_hugepage=never"]) == ["transparent_hugepage=never"]


def test_a_line_past_the_kernels_limit_is_refused():
    facts = layout(generation="turin_dense", sockets=2, ccxs=12, cores_per_ccx=16, numbering="round_robin")
    with pytest.raises(EpycError, match="2047"):
        args(facts, profile="latency", reserved={"per": "socket", "ccxs": 6}, kernel_args=["x=" + "y" * 1200])


@pytest.mark.parametrize("setting", ["kernel_args", "kernel_args_absent"])
@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("[isolcpus=0,1]", "write 'isolcpus=0,1' in quotes"),
        ("[quiet, nohz_full=4-63,68-127]", "write 'nohz_full=4-63,68-127' in quotes"),
        ("[console=ttyS0,115200n8]", "write 'console=ttyS0,115200n8' in quotes"),
        ("rcu_nocbs=2-3, 5", "write 'rcu_nocbs=2-3,5' in quotes"),
        ("iommu=pt, quiet", "drop the comma"),
        ("None", r"write \[\] for none"),
        ("[absent]", r"write \[\] for none"),
    ],
)
def test_what_yaml_or_a_space_tore_apart_does_not_reach_the_line(setting, typed, advice):
    with pytest.raises(EpycError, match=f"epyc_{setting} .*{advice}"):
        args(**{setting: yaml.safe_load(typed)})


def test_an_argument_may_start_with_a_digit():
    assert args(kernel_args="iommu=pt 8250.nr_uarts=4") == ["iommu=pt", "8250.nr_uarts=4"]
