# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_files
short_description: Write Slurm's node and GPU lines for the whole inventory
version_added: 1.0.0
description:
  - Reads the plans that M(ccx.epyc.plan) saved under C(epyc_report_dir), and changes no host.
  - Writes C(slurm-nodes.conf) and C(slurm-gres.conf) there, with alike nodes in one line.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Write the files, after every host has been planned
  ccx.epyc.slurm_files:
  run_once: true
"""

RETURN = r"""
paths:
  description: The files, on the controller.
  returned: success
  type: list
  elements: str
summary:
  description: What was written, and which hosts have no plan yet.
  returned: success
  type: list
  elements: str
"""
