---
description: Databases, which manage their own memory and stall on the kernel's help
extends: throughput
thp: never
numa_balancing: false
zone_reclaim: 0
reasons:
  thp: compaction and khugepaged stall queries
  numa_balancing: migrating a shared cache between nodes only costs
  zone_reclaim: page cache is worth more than locality
