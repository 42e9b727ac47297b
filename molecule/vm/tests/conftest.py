# SPDX-License-Identifier: GPL-3.0-or-later
import pytest


@pytest.fixture
def sshd_cpus(host):
    return host.check_output("awk '/^Cpus_allowed_list/ { print $2 }' /proc/$(cat /run/sshd.pid)/status")
