---
description: NVMe and network storage
extends: throughput
numa_balancing: false
irq_mode: local
advised_nps: 4
disks: [{type: nvme, scheduler: none, rq_affinity: 2}]
reasons:
  disks: a drive orders its own queues, and a request ends on the CPU that made it
  numa_balancing: I/O threads belong at their device, not where their pages wander
