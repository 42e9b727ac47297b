# SPDX-License-Identifier: GPL-3.0-or-later
"""Bans in which irqbalance's own parsers (bitmap.c) find no CPU. The host has the CPUs 0-15."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.site import Site

THEIRS, OURS = "/etc/default/irqbalance", "/etc/epyc/irqbalance.env"
LIST, MASK = "IRQBALANCE_BANNED_CPULIST", "IRQBALANCE_BANNED_CPUS"


@pytest.mark.parametrize(
    "text", [f'{LIST}="-"', f"{LIST}=-1", f"{LIST}=none", f"{MASK}=-", f"{MASK}=false", f"{MASK}=-\n{LIST}=3"]
)
def test_an_empty_ban_adds_no_cpu_to_ours(text, simulated):
    site = Site(simulated())
    site.write(THEIRS, text)
    site.role("irq_affinity", irq_mode="irqbalance", reserved="0,8")
    assert f'{LIST}="1-7,9-15"' in site.read(OURS).splitlines()


@pytest.mark.parametrize("text", [f"{LIST}=2-7,x", f"{LIST}=2-", f"{MASK}=ff,zz"])
def test_a_ban_that_breaks_off_is_still_refused(text, simulated):
    site = Site(simulated())
    site.write(THEIRS, text)
    with pytest.raises(EpycError, match="in irqbalance's own settings"):
        site.role("irq_affinity", irq_mode="irqbalance", reserved="0,8")
