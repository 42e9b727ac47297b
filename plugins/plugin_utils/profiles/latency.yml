---
description: Pinned threads that must not be interrupted
extends: throughput
thp: never
numa_balancing: false
reserved: auto
irq_mode: reserved
advised_nps: 4
confine: slices
idle_states_disabled: [C2]
isolation: [nohz_full, rcu_nocbs, managed_irq]
reasons:
  thp: compaction causes stalls
  numa_balancing: its page faults cause jitter
  idle_states_disabled: waking from C2 is slow
  isolation: ticks, RCU callbacks and queue IRQs leave the workload CPUs
