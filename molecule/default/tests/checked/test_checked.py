# SPDX-License-Identifier: GPL-3.0-or-later
"""After `site --check` on a fresh host."""


def test_check_mode_wrote_nothing(changed_files):
    assert changed_files == set()
