# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from tests.support.pci import PciHost


@pytest.fixture
def bare(simulated):
    """Two sockets of two nodes. Node N has the cores 4N to 4N + 3, two to an L3; siblings are 16 higher."""
    host = PciHost(simulated(sockets=2, nps=2, devices=[]))
    host.write("/proc/sys/kernel/hostname", "gpu07\n")
    return host


@pytest.fixture
def host(bare):
    """GPU 0 is 0000:23:00.0 on node 1, and GPU 1 is 0000:43:00.0 on node 2. Each one's NIC has the next bus."""
    bare.pair(0x20, 1, 0)
    bare.pair(0x40, 2, 1)
    return bare
