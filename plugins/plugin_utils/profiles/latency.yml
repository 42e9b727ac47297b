---
description: Pinned threads that must not be interrupted
extends: throughput
thp: never
numa_balancing: false
reserved: auto
irq_mode: reserved
confine: slices
idle_states_disabled: [C2]
isolation: [nohz_full, rcu_nocbs, managed_irq]
