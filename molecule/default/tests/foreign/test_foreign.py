# SPDX-License-Identifier: GPL-3.0-or-later
"""After two foreign plays that each used kernel_cmdline alone."""


def test_both_plays_keep_their_argument(next_boot):
    assert {"transparent_hugepage=madvise", "loglevel=5"} <= set(next_boot)


def test_the_role_touched_only_its_own_subject(changed_files):
    # The hooks in /etc/kernel take a trial's entry away with its kernel.
    own = ("/boot/grub", "/etc/default", "/etc/kernel/install.d", "/etc/kernel/postrm.d", "/var/lib/epyc")
    assert {path for path in changed_files if not path.startswith(own)} <= {"/var/lib"}
