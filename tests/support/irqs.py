# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading a sysroot's IRQs, and running the boot unit on it."""

from ansible_collections.ccx.epyc.plugins.module_utils.change import engine


def affinities(site, irqs):
    return [site.read(f"/proc/irq/{irq}/smp_affinity_list") for irq in irqs]


def pins(site, irqs):
    """The one CPU of each IRQ."""
    return [int(text) for text in affinities(site, irqs)]


def run_unit(site):
    """What the boot unit, the udev rule and the timer do. Gives the report and the commands."""
    host = site.open_host(str(site.root))
    return engine.restore(host, "irq_affinity"), host.not_run
