# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from tests.support.site import Site


@pytest.fixture
def host(simulated):
    """Two nodes of 32G, with CPUs 0-7 and 8-15; siblings are 16 higher, and each two cores share an L3."""
    site = Site(simulated(sockets=2))
    (site.root / "etc/libvirt/qemu").mkdir(parents=True)
    return site
