# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders the roles' templates. Ansible's templar is not used: it would also evaluate text that came from hosts."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

_ROLES = Path(__file__).parent.parent.parent / "roles"
MANAGED = "Managed by ccx.epyc, which overwrites any edit."


def render(template: str, **values: Any) -> str:
    """`template` is `ROLE/NAME`, for `roles/ROLE/templates/NAME`."""
    return _environment().get_template(template.replace("/", "/templates/", 1)).render(managed=MANAGED, **values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ROLES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
