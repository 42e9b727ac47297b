import pytest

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
