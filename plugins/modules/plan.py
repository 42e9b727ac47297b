#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Plan a whole host without changing it
version_added: 1.0.0
description:
  - Checks every setting against the host's layout, and writes C(HOST.json) and the launch settings under C(epyc_report_dir).
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Plan
  ccx.epyc.plan:
  register: planned

- name: Use the plan in a task of your own
  ansible.builtin.debug:
    msg: "{{ planned.plan.workload_cpus }}"
"""

RETURN = r"""
plan:
  description: C(reserved_cpus), C(workload_cpus), C(kernel_args), C(hugepages), and C(decisions) with their reasons.
  returned: success
  type: dict
summary:
  description: The plan as lines to read.
  returned: success
  type: list
  elements: str
path:
  description: Where C(HOST.json) was written.
  returned: unless in check mode
  type: str
"""
