# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain
short_description: Move work off a host, or return the host to service
version_added: 1.1.0
description:
  - What the shipped hooks of the role C(ccx.epyc.reboot) run.
  - A drain can be repeated. An undrain undoes only what a drain did, however far that came.
  - It waits for as long as C(epyc_reboot_drain_timeout) allows, and ten minutes in an undrain.
author: The ccx.epyc maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ccx.epyc.common
  - ccx.epyc.common.settings
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
options:
  tool:
    description: What places work on the host. Delegate V(kubernetes) to a machine whose kubectl reaches the cluster.
    type: str
    choices: [slurm, kubernetes, libvirt]
    required: true
  step:
    description: Whether to take the host out of service, or to return it.
    type: str
    choices: [drain, undrain]
    required: true
  node:
    description: The host's name in Slurm or Kubernetes.
    type: str
  boot_id:
    description: For V(kubernetes), the host's C(/proc/sys/kernel/random/boot_id).
    type: str
"""

EXAMPLES = r"""
- name: Start the domains that a drain shut down
  ccx.epyc.drain:
    tool: libvirt
    step: undrain
"""

RETURN = r"""
changed:
  description: Whether the step changed anything in the tool, such as a node's state or a domain.
  returned: success
  type: bool
"""
