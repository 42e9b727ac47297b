# SPDX-License-Identifier: GPL-3.0-or-later
"""The options that the CPU set filters share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  _input:
    description:
      - A CPU set. That is a kernel list such as V(0-3,128-131), one CPU number, or a list of either.
      - Spaces may stand beside or in place of commas. CPU numbers run from 0 to 8191.
    type: raw
    required: true
  last:
    description: The CPU that V(N) stands for, as in V(4-N). Give it by keyword. Without it, V(N) is an error.
    type: int
"""
