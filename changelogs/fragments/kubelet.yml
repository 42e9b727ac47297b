---
minor_changes:
  - >-
    workloads role - ``epyc_kubelet: {apply: true}`` puts the settings where kubelet or k3s reads them, one drained node
    at a time, and rolls back if the node does not become ready.
bugfixes:
  - kubelet with a static memory manager starts after a reboot that changed a node's memory or huge pages.
  - The plan names a ``kubeReservedCgroup`` or ``systemReservedCgroup`` that would stop kubelet beside our settings.
  - The CPUs that k3s reserves are seen in its drop-ins, in a kubelet file that it is given, and in its unit.
