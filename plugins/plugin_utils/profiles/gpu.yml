---
description: Jobs that feed GPUs
extends: hpc
idle_states_disabled: [C2]
workloads: [launcher]
advised_nps: 1
advised_bios: {determinism: power, fabric_c_states: false, fixed_fabric_clock: true, wide_xgmi: true, max_tdp: true,
               aspm: false, iommu: true}
reasons:
  numa_balancing: its page faults stall the transfers of GPUs
  idle_states_disabled: a core that feeds a GPU must wake at once
