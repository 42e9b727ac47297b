---
description: MPI and OpenMP jobs that bind themselves
extends: throughput
thp: always
numa_balancing: false
irq_mode: local
sched_migration_cost_ns: 5000000
sched_min_slice_ns: 10000000
