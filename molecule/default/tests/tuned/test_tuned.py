# SPDX-License-Identifier: GPL-3.0-or-later
"""After `site`. The container shares this machine's layout, so nothing here names a CPU but the first."""

import json


def test_update_grub_carried_the_arguments(next_boot):
    assert {"transparent_hugepage=never", "numa_balancing=disable", "processor.max_cstate=1"} <= set(next_boot)
    assert 'acpi_osi="Windows 2020"' in " ".join(next_boot)


def test_the_distribution_keeps_its_arguments_and_its_file(next_boot, changed_files):
    assert next_boot[0].startswith("root=")
    assert {"ro", "console=ttyS0", "norandmaps"} <= set(next_boot)
    assert "/etc/default/grub" not in changed_files


def test_site_pruned_what_the_foreign_plays_set(next_boot):
    assert not {"transparent_hugepage=madvise", "loglevel=5"} & set(next_boot)


def test_grub_accepts_its_configuration(host):
    assert host.run("grub-script-check /boot/grub/grub.cfg").succeeded


def test_systemd_accepts_our_units_and_drop_ins(host):
    files = host.check_output("find /etc/systemd/system -type f -path '*epyc*' -printf '%P\\n'").split()
    masked = host.check_output("find /etc/systemd/system -lname /dev/null -printf '%P\\n'").split()
    units = {file.partition(".d/")[0] for file in files} - set(masked)
    assert {"epyc-cpupower.service", "epyc-irq-affinity.timer", "dbus.service"} <= units
    verdict = host.run("systemd-analyze verify --man=no -- " + " ".join(units))
    # An unknown key or a bad value is only a warning to systemd.
    assert (verdict.rc, verdict.stdout + verdict.stderr) == (0, "")


def test_cpupower_comes_from_the_distribution(host):
    assert host.check_output("dpkg-query --search /usr/bin/cpupower").startswith("linux-cpupower:")


def test_original_values_are_on_record(host):
    assert json.loads(host.check_output("cat /var/lib/epyc/record.json"))["ledgers"]
