---
demo_machine:
  generation: turin
  model_name: AMD EPYC 9355P 32-Core Processor
  ccxs: 8
  cores_per_ccx: 4
  nps: 4
  memory_gb: 384
  dimms_gb: [32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32]
  kernel: 6.12.38+deb12-amd64
  cpufreq: amd-pstate-epp
  devices:
    - {kind: nic, node: 1, queues: 16, driver: mlx5_core}
    - {kind: nvme, node: 0, queues: 16, count: 2}
    - {kind: nvme, node: 1, queues: 16, count: 2}
    - {kind: nvme, node: 2, queues: 16, count: 2}
    - {kind: nvme, node: 3, queues: 16, count: 2}
