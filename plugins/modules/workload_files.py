# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: workload_files
short_description: Write a host's launch and scheduler settings on the controller
version_added: 1.0.0
description:
  - Writes the files for OpenMP, Open MPI, Slurm, kubelet, fio, DPDK and GCC under C(epyc_report_dir), and changes no host.
  - M(ccx.epyc.plan) writes them too, but plans every role.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Write each host's files
  ccx.epyc.workload_files:
"""

RETURN = r"""
paths:
  description: The files, on the controller.
  returned: success
  type: list
  elements: str
"""
