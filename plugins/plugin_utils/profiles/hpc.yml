---
description: MPI and OpenMP jobs that bind themselves
extends: throughput
thp: always
numa_balancing: false
irq_mode: local
advised_nps: 4
sched_migration_cost_ns: 5000000
sched_min_slice_ns: 10000000
reasons:
  thp: large arrays miss the TLB less
  numa_balancing: bound tasks keep their memory local without its page faults
  sched_migration_cost_ns: tasks stay with their L3
  sched_min_slice_ns: fewer preemptions
