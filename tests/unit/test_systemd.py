# SPDX-License-Identifier: GPL-3.0-or-later
"""What systemd says about units."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import systemd
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from tests.support.live import LiveSysroot


@pytest.mark.parametrize(("state", "is_active"), [("active", True), ("inactive", False), ("failed", False)])
def test_a_timer_s_state_comes_from_systemd_since_it_has_no_invocation_link(tmp_path, state, is_active):
    class Booted(LiveSysroot):
        def query(self, argv, timeout=60, stdin=""):
            return Completed(0, f"ActiveState={state}\n", "")

    (tmp_path / "run/systemd/system").mkdir(parents=True)
    assert systemd.is_active(Booted(str(tmp_path)), "logrotate.timer") is is_active
