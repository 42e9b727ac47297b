---
demo_machine:
  generation: milan
  model_name: AMD EPYC 7543 32-Core Processor
  sockets: 2
  ccxs: 8
  cores_per_ccx: 4
  smt: false
  nps: 4
  memory_gb: 512
  # Two faults for the report to find: empty channels, and a narrow link.
  dimms_gb: [64, 0, 64, 0, 64, 0, 64, 0]
  devices:
    - {kind: nic, node: 0, queues: 4}
    - {kind: infiniband, node: 6, queues: 16, lanes: 16, lanes_up: 8}
