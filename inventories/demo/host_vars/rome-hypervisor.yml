---
demo_machine:
  generation: rome
  model_name: AMD EPYC 7742 64-Core Processor
  sockets: 2
  ccxs: 16
  cores_per_ccx: 4
  memory_gb: 256
  dimms_gb: [16, 16, 16, 16, 16, 16, 16, 16]
  devices:
    - {kind: nic, node: 0, queues: 16}
    - {kind: nic, node: 1, queues: 16}
    - {kind: nvme, node: 0, queues: 8}
