# SPDX-License-Identifier: GPL-3.0-or-later
"""The base of stand-ins for a running host: a sysroot that our code takes for the real thing."""

from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot


class LiveSysroot(Sysroot):
    """Commands still reach no program: a subclass answers `query` and `run` as the tools would."""

    is_capture = False
    can_run = Host.can_run
    has_systemd = Host.has_systemd
    require_unlocked = Host.require_unlocked
    wait_until = Host.wait_until
