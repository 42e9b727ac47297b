# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Predicts its result without writing anything.
    support: full
  diff_mode:
    description: Shows what it changes, or would change.
"""

    SYSROOT = r"""
options:
  sysroot:
    description:
      - A directory that stands for the host, such as a sosreport or a simulation.
      - No path leads out of it, and no command is run.
    type: path
    default: /
"""

    SETTINGS = r"""
options: {}
notes:
  - This is an action that runs on the controller. It takes its settings from the host's C(epyc_*) variables.
"""
