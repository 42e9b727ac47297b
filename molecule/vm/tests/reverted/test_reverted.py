# SPDX-License-Identifier: GPL-3.0-or-later
"""After `revert`, with no further reboot."""


def test_services_and_logins_have_every_cpu_again(host, sshd_cpus):
    assert sshd_cpus == "0-7"
    assert host.check_output("grep Cpus_allowed_list /proc/self/status").split()[-1] == "0-7"


def test_the_kernel_has_its_defaults_again(host):
    assert "[always]" in host.check_output("cat /sys/kernel/mm/transparent_hugepage/enabled")
    assert host.check_output("cat /proc/sys/kernel/numa_balancing") == "1"
    assert host.check_output("cat /proc/sys/vm/nr_hugepages") == "0"
    assert int(host.check_output("cat /sys/devices/virtual/workqueue/cpumask"), 16) == 0xFF


def test_the_next_boot_has_none_of_our_arguments(host):
    menu = host.check_output("sudo cat /boot/grub/grub.cfg")
    assert "console=ttyS0" in menu
    assert not [word for word in ("hugepage", "numa_balancing", "loglevel") if word in menu]


def test_none_of_our_files_is_left(host):
    assert host.check_output("sudo find /etc /usr/local -name '*epyc*'") == ""
