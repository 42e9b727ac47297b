# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds kernel arguments that were torn apart: YAML reads `[isolcpus=0,1]` as two entries.

The kernel hands the loose piece to init, and systemd takes a lone `1` for rescue mode.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...module_utils.boot.cpu_lists import ISOLCPUS_FLAGS
from ...module_utils.boot.line import key, value
from ...module_utils.errors import EpycError


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that follow a comma in these arguments, and mean nothing on their own.
_OPTIONS = {
    "amd_iommu": _names("force_enable force_isolation fullflush irtcachedis nohugepages off pgtbl_v1 pgtbl_v2"),
    "crashkernel": _names("cma high low"),
    "earlycon": _names("io mmio mmio16 mmio32"),
    "earlyprintk": _names("keep"),
    "efi": _names("disable_early_pci_dma no_disable_early_pci_dma nochunk noruntime nosoftreserve novamap runtime"),
    "intel_iommu": _names("forcedac igfx_off off on sm_off sm_on sp_off strict"),
    "iommu": _names("allowdac force memaper merge noagp noaperture nodac noforce nomerge nopt off pt soft"),
    "isolcpus": frozenset(ISOLCPUS_FLAGS),
    "mitigations": _names("no_cross_thread no_guest_guest no_guest_host no_user_kernel no_user_user"),
    "pci": _names(
        "assign_busses bfsort big_root_window check_enable_amd_mmconf config_acs conf1 conf2 disable_acs_redir "
        "earlydump ecrc hpbussize hpiosize hpmemsize hpmmioprefsize hpmmiosize ioapicreroute lastbus no_e820 noacpi "
        "noaer noari noats nobar nobfsort nobios nocrs nodomains noearly noioapicquirk noioapicreroute nommconf nomsi "
        "norom pcie_bus_peer2peer pcie_bus_perf pcie_bus_safe pcie_bus_tune_off pcie_scan_all realloc "
        "resource_alignment rom routeirq skip_isa_align use_crs use_e820"
    ),
    "reboot": _names("bios cold force hard kbd soft triple warm"),
    "rootflags": _names("commit compress data discard noatime pquota prjquota subvol subvolid uquota usrquota"),
    "video": _names("mtrr scroll"),
}
_OPTIONS["console"] = _OPTIONS["earlycon"]
# The values that `,nosmt` can follow. It is also an argument of its own.
_BEFORE_NOSMT = _names(
    "l1tf=flush mds=full mitigations=auto mmio_stale_data=full retbleed=auto retbleed=unret tsx_async_abort=full"
)
# Their values are lists of any names, such as those of modules.
_OPEN_LISTS = _names(
    "cgroup_disable cgroup_enable cgroup_no_v1 clearcpuid ftrace_filter initcall_blacklist lsm modprobe.blacklist "
    "module_blacklist modules_load systemd.modules_load trace_event"
)
# Common arguments, which are no part of such a list. Those that take a value stand alone in epyc_kernel_args_absent.
_ARGUMENTS = frozenset({*_OPTIONS, *_OPEN_LISTS}) | _names(
    "acpi acpi_enforce_resources acpi_osi add_efi_memmap amd_pstate apparmor audit biosdevname clocksource "
    "consoleblank debug default_hugepagesz elevator enforcing fips hugepages hugepagesz idle ignore_loglevel "
    "init_on_alloc init_on_free initcall_debug irqaffinity irqfixup irqpoll l1tf lockdown loglevel maxcpus mce mds "
    "mem_encrypt nmi_watchdog no_console_suspend no_timer_check noapic nofsgsbase nohalt nohibernate nohpet "
    "nohugeiomap nohz nohz_full noinvpcid noirqdebug nokaslr nolapic nomce nomodeset nopat nopcid nopku nopti "
    "nordrand noresume nosgx nosmap nosmep nosmp nosmt nosoftlockup nospec_store_bypass_disable nospectre_bhb "
    "nospectre_v1 nospectre_v2 nosplash nowatchdog nox2apic noxsave noxsaves nr_cpus numa numa_balancing panic "
    "pcie_aspm pcie_ports preempt psi pti quiet rcu_nocb_poll rcu_nocbs resume retbleed rhgb ro rootdelay rootwait rw "
    "security selinux showopts skew_tick slab_nomerge slub_debug spectre_v2 splash swapaccount "
    "sysrq_always_enabled text threadirqs transparent_hugepage tsc tsx verbose vga vsyscall"
)
# No argument is named like a number, a range, a serial port or an address; `8250.nr_uarts` is a module's.
_NO_NAME = re.compile(r"[0-9](?![\w-]*(=|\.[A-Za-z]))|N(-N)?$|ttyS[0-9]+$|[\w.-]*:")


class _Word(NamedTuple):
    text: str
    # Whether a comma may have stood before it. After a mere space, whatever can be an argument is one.
    starts_entry: bool


def refuse(setting: str, entries: list[list[str]]) -> None:
    """`entries` holds the arguments of each entry of the setting's list."""
    words = [_Word(text, not index) for entry in entries for index, text in enumerate(entry)]
    for index, (arg, _) in enumerate(words):
        whole, pieces = arg.rstrip(","), []
        for word in words[index + 1 :] if "=" in arg else ():
            if not _continues(whole, word):
                break
            pieces.append(word)
            whole += ("" if whole.endswith("=") else ",") + word.text.rstrip(",")
        if pieces:
            may_be_meant = len(pieces) == 1 and not _continues(arg, pieces[0]._replace(starts_entry=False))
            raise EpycError(
                f"{setting} has {arg[:80]} and then {' '.join(piece.text for piece in pieces)[:80]} as separate "
                f"arguments; for one, write '{whole[:200]}' in quotes and without spaces"
                + (f". For two, write '{arg} {pieces[0].text}' as one entry" if may_be_meant else "")
            )
        if arg.endswith(",") and index + 1 < len(words):
            following = words[index + 1].text
            raise EpycError(f"{setting} has {arg} before {following}; spaces separate arguments, so drop the comma")
        if "=" not in arg and arg[0].isdigit() and _NO_NAME.match(arg):
            raise EpycError(
                f"{setting} has {arg[:80]} on its own, which is no kernel argument; if it belongs to one, write the "
                "whole in quotes and without spaces. For a runlevel, use systemd.unit="
            )


def _is_option(name: str, text: str) -> bool:
    """`nohz` is a flag of isolcpus, and `nohz=on` an argument."""
    return key(text) in _OPTIONS.get(name, ()) and not ("=" in text and key(text) in _ARGUMENTS)


def _continues(arg: str, word: _Word) -> bool:
    """Whether `word` is the next piece of the value of `arg`."""
    name, text = key(arg), word.text.rstrip(",")
    if _NO_NAME.match(text) or _is_option(name, text):
        return True
    if text == "nosmt":
        return word.starts_entry and f"{name}={value(arg)}" in _BEFORE_NOSMT
    is_unknown = "=" not in text and "." not in text and key(text) not in _ARGUMENTS
    # Within an entry, only a space after the `=` gives it away.
    return is_unknown and (name in _OPEN_LISTS if word.starts_entry else not value(arg))
