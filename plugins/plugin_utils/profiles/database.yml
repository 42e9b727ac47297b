---
description: Databases, which manage their own memory and stall on the kernel's help
extends: throughput
thp: never
numa_balancing: false
zone_reclaim: 0
