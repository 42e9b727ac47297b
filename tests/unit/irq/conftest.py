# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from tests.support.site import Site


@pytest.fixture
def host(simulated):
    """CPUs N and N+16 are siblings. Node 0 has the CCXs 0-3 and 4-7, node 1 has 8-11 and 12-15.

    eth0 (node 1) has IRQs 32-36, eth1 (node 0) 37-41, and nvme0 (node 1) 42-46.
    """
    devices = [
        {"kind": "nic", "node": 1},
        {"kind": "nic", "node": 0, "driver": "mlx5_core"},
        {"kind": "nvme", "node": 1},
    ]
    return Site(simulated(sockets=2, ccxs=2, cores_per_ccx=4, devices=devices))
