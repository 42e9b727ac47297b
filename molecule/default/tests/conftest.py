# SPDX-License-Identifier: GPL-3.0-or-later
import pytest


@pytest.fixture
def changed_files(host):
    """Every file, link and folder under the system's folders that was written since prepare.yml."""
    return set(host.check_output("find /boot /etc /opt /usr /var/lib -newer /tmp/prepared").split())


@pytest.fixture
def next_boot(host):
    """The words that the first entry of grub.cfg gives the kernel."""
    return host.check_output(r"grep -m1 -P '^\s*linux\s' /boot/grub/grub.cfg").split()[2:]
