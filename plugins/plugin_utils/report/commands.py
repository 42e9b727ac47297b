# SPDX-License-Identifier: GPL-3.0-or-later
"""The page's --limit. A host's name passes the shell, and then Ansible's patterns, as that host alone."""

from __future__ import annotations

import re
import shlex

# Past this, a command is no longer something to read and paste.
MOST_HOSTS = 200
_PLAIN = re.compile(r"\w[\w.-]*", re.ASCII)
_PATTERN_SYNTAX = re.compile(r"^[-!&~@\s]|[,*?\[\]]|\s$")


def limit_word(host: str) -> str:
    if _PLAIN.fullmatch(host):
        return host
    if host.isprintable() and not _PATTERN_SYNTAX.search(host):
        # Without a comma, Ansible would split it at colons and spaces.
        return shlex.quote(f"{host},")
    escaped = re.sub(r"[^A-Za-z0-9]", lambda found: _escape(ord(found[0])), host)
    return shlex.quote(rf"~{escaped}\Z")


def _escape(code: int) -> str:
    return rf"\x{code:02x}" if code < 0x100 else rf"\U{code:08x}"
