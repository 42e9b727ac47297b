# SPDX-License-Identifier: GPL-3.0-or-later
"""The captured machines of the reference data, by name, so that their tests show as skipped where it is absent."""

MACHINES = (
    "epyc-4345p",
    "genoa-2x9354",
    "genoa-9354p",
    "milan-7443p",
    "naples-2x7401",
    "naples-2x7451",
    "other-power9-cpuless-nodes",
    "other-ryzen-1600",
    "other-xeon-irqs",
    "other-xeon-offline-cpus",
    "qemu-debian12",
    "rome-2x7402",
    "rome-2x7742",
    "rome-2x7742-nps4",
    "threadripper-2990wx",
    "trento-7a53",
    "turin-2x9555",
    "turin-2x9555-nps4-gpu",
    "turin-2x9845-l3numa",
    "vm-flat-30-sockets",
    "vm-genoax-azure",
    "vm-milan-aws",
    "zen4-2x16-no-cpuinfo",
)
