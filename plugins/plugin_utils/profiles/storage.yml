---
description: NVMe and network storage
extends: throughput
numa_balancing: false
irq_mode: local
