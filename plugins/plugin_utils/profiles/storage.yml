---
description: NVMe and network storage
extends: throughput
numa_balancing: false
irq_mode: local
advised_nps: 4
reasons:
  numa_balancing: I/O threads belong at their device, not where their pages wander
