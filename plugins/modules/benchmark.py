# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: benchmark
short_description: Measure a host under a label, and compare two labels
version_added: 1.0.0
description:
  - Measures memory bandwidth, core-to-core latency, wake-up jitter, drives and your own commands on the planned workload CPUs.
  - Stores the figures under C(epyc_report_dir), and leaves nothing on the host. Its settings start with C(epyc_benchmark_).
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  diff_mode:
    support: N/A
"""

EXAMPLES = r"""
- name: Measure, one host at a time
  ccx.epyc.benchmark:
  throttle: 1
  vars:
    epyc_benchmark_label: nps4
  register: measured
"""

RETURN = r"""
summary:
  description: The table, beside the baseline's figures if there are any, as lines to read.
  returned: success
  type: list
  elements: str
series:
  description: For each figure, its C(unit), C(higher_is_better), C(setup) and C(samples).
  returned: when something was measured
  type: dict
path:
  description: Where the figures were stored, on the controller.
  returned: when something was measured
  type: str
"""
